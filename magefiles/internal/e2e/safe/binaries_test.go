//go:build integration && linux

package safe

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const showsItsInputs = `package app

import (
	_ "embed"
	"fmt"
	"testing"

	"example.com/app/lib"
)

//go:embed data.txt
var data string

var stamp, tagged string

func TestShow(t *testing.T) { fmt.Println("inputs:", lib.Value(), data, stamp, tagged, testing.CoverMode()) }
`

var shownInputs = regexp.MustCompile(`inputs:.*`)

func keptBinaries(t *testing.T, w *world.World) []string {
	t.Helper()
	kept, err := filepath.Glob(w.Base + "/scratchkit-cache/*/toolchains/go-binaries*/*-*")
	require.NoError(t, err)
	return kept
}

func writeLib(w *world.World, value int) {
	w.Write("lib/lib.go", fmt.Sprintf("package lib\n\n//go:noinline\nfunc Value() int { return %d }\n", value))
}

func showingModule(t *testing.T) *world.World {
	t.Helper()
	w := world.Unprivileged(t)
	w.UseRealGOROOT()
	w.Files(map[string]string{
		"go.mod": "module example.com/app\n\ngo 1.24\n", "app_test.go": showsItsInputs, "data.txt": "0",
		"tag_test.go": "//go:build extra\n\npackage app\n\nfunc init() { tagged = \"extra\" }\n",
	})
	writeLib(w, 0)
	return w
}

func TestAKeptBinaryIsReusedUnlessItIsDamaged(t *testing.T) {
	t.Parallel()
	w := showingModule(t)
	// With -v, the linker prints its timings.
	const linked = "HEADER = "
	test := func() world.Result {
		return w.Scratch("test", "--", "-count=1", "-vet=off", "-ldflags=-v", "-v", ".").Expect(0, "inputs: 0 0")
	}
	test().Expect(0, linked)
	test().Lacks(linked)

	kept := keptBinaries(t, w)
	require.Len(t, kept, 1)
	require.NoError(t, os.Truncate(kept[0], 1<<20))
	test().Expect(0, linked)
	w.Scratch("sweep", "--all").Expect(0)
	assert.Empty(t, keptBinaries(t, w))
}

func TestAKeptBinaryAlwaysGivesWhatGoTestGives(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	w := showingModule(t)
	random := rand.New(rand.NewPCG(1, 2))
	flags := []string{"-tags=", "-ldflags=", "-cover=false"}
	edits := []func(n int){
		func(n int) { writeLib(w, n) },
		func(n int) { w.Write("data.txt", fmt.Sprint(n)) },
		func(n int) { flags[0] = []string{"-tags=", "-tags=extra"}[n] },
		func(n int) { flags[1] = fmt.Sprint("-ldflags=-X example.com/app.stamp=", n) },
		func(n int) { flags[2] = fmt.Sprint("-cover=", n == 1) },
	}
	for range 16 {
		edits[random.IntN(len(edits))](random.IntN(2))
		args := append([]string{"-count=1", "-vet=off", "-v", "."}, flags...)
		want := shownInputs.FindString(w.Run(append([]string{"go", "test"}, args...)...).Expect(0).Stdout)
		require.NotEmpty(t, want)
		got := w.Scratch(append([]string{"test", "--"}, args...)...).Expect(0)
		require.Equal(t, want, shownInputs.FindString(got.Stdout))
	}
	assert.Len(t, keptBinaries(t, w), 2, "a package keeps only its latest binaries")
}

func TestABinaryWithACLibraryIsLinkedEachTime(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	world.Need(t, "gcc")
	w := showingModule(t)
	w.Env["CGO_ENABLED"] = "1"
	w.Write("lib/lib.go", `package lib

// #cgo LDFLAGS: ${SRCDIR}/../c/value.a
// int value(void);
import "C"

func Value() int { return int(C.value()) }
`)
	for value := range 2 {
		w.Write("c/value.c", fmt.Sprintf("int value(void) { return %d; }\n", value))
		w.Run("sh", "-c", "cd c && gcc -c value.c && ar rcs value.a value.o").Expect(0)
		w.Scratch("test", "--", "-count=1", "-vet=off", "-v", ".").Expect(0, fmt.Sprint("inputs: ", value))
	}
}

func TestAPackageThatOnlyWroteToItsScratchHomeIsCached(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Files(map[string]string{"go.mod": "module example.com/app\n\ngo 1.24\n", "app_test.go": `package app

import (
	"os"
	"testing"
)

func TestSave(t *testing.T) {
	path := os.Getenv("HOME") + "/settings"
	os.WriteFile(path, []byte("saved"), 0o600)
	if text, _ := os.ReadFile(path); string(text) != "saved" {
		t.Fatal("not saved")
	}
}
`})
	w.Scratch("test").Expect(0, "~/settings").Lacks("(cached)")
	w.Scratch("test").Expect(0, "~/settings", "(cached)")
}
