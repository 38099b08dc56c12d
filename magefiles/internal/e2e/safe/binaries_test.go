//go:build integration && linux

package safe

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const showsItsInputs = `package app

import (
	_ "embed"
	"fmt"
	"runtime"
	"testing"

	"example.com/app/lib"
)

//go:embed data.txt
var data string

var stamp, tagged, raced string

func TestShow(t *testing.T) {
	fmt.Println("inputs:", lib.Value(), data, stamp, tagged, raced, lib.FromC, testing.CoverMode(), runtime.Version())
	if data == "1" {
		t.Fail()
	}
}
`

const usesC = `//go:build native && cgo

package lib

// #ifndef VALUE
// #define VALUE 1
// #endif
import "C"

func init() { FromC = C.VALUE }
`

var shownInputs = regexp.MustCompile(`inputs:.*`)

// The linker prints this with its flag -v.
const linked = "HEADER = "

var showLinks = []string{"-count=1", "-vet=off", "-ldflags=-v", "-v", "."}

func keptBinaries(t *testing.T, w *world.World) []string {
	t.Helper()
	kept, err := filepath.Glob(w.Base + "/scratchkit-cache/*/toolchains/go+*binaries/" + strings.Repeat("?", 20))
	require.NoError(t, err)
	return kept
}

func writeLib(w *world.World, value int) {
	const source = "package lib\n\nvar FromC int\n\n//go:noinline\nfunc Value() int { return %d }\n"
	w.Write("lib/lib.go", fmt.Sprintf(source, value))
}

func showingModule(t *testing.T) *world.World {
	t.Helper()
	w := world.Unprivileged(t)
	writeShowingModule(w)
	return w
}

func writeShowingModule(w *world.World) {
	w.UseRealGOROOT()
	w.Files(map[string]string{
		"go.mod": "module example.com/app\n\ngo 1.24\n", "app_test.go": showsItsInputs, "data.txt": "0",
		"tag_test.go":  "//go:build extra\n\npackage app\n\nfunc init() { tagged = \"extra\" }\n",
		"race_test.go": "//go:build race\n\npackage app\n\nfunc init() { raced = \"race\" }\n",
		"lib/c.go":     usesC,
		"scratch.yaml": "apps: {web: {run: sleep 600, ready: {command: 'true'}, suite: go test}}\n" +
			"test: {suites: {unit: {run: go test}}}\n",
	})
	writeLib(w, 0)
}

func TestAKeptBinaryIsReusedUnlessItIsDamaged(t *testing.T) {
	t.Parallel()
	w := showingModule(t)
	test := func() world.Result {
		return w.Scratch(append([]string{"test", "--"}, showLinks...)...).Expect(0, "inputs: 0 0")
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

func TestBinariesAreKeptForSuitesAndAtEveryLevel(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"kernel", "hook", "landlock", "env"} {
		for _, verb := range []string{"test", "test unit", "run web"} {
			if level == "hook" && verb != "test" {
				continue // that level has no suites of Go
			}
			t.Run(level+"/"+verb, func(t *testing.T) {
				t.Parallel()
				if level != "kernel" {
					world.Slow(t)
				}
				w := showingModule(t)
				w.Env["SCRATCH_GUARD"] = level
				args := slices.Concat(strings.Fields(verb), []string{"--"}, showLinks)
				w.Scratch(args...).Expect(0, "guard: "+level, "inputs: 0 0", linked)
				w.Scratch(args...).Expect(0, "inputs: 0 0").Lacks(linked)
				writeLib(w, 1)
				w.Scratch(args...).Expect(0, "inputs: 1 0", linked)
				w.AssertNothingLeft()
			})
		}
	}
}

func TestASuiteCannotChangeAKeptBinary(t *testing.T) {
	t.Parallel()
	w := showingModule(t)
	w.Scratch(append([]string{"test", "--"}, showLinks...)...).Expect(0, linked)
	w.Scratch(append([]string{"run", "web", "--"}, showLinks...)...).Expect(0, linked)
	kept := keptBinaries(t, w)
	require.Len(t, kept, 2, "suites have binaries of their own")

	overwrite := append([]string{"sh", "-c", `for file; do echo broken >"$file"; done`, "sh"}, kept...)
	w.Scratch(append([]string{"exec", "--"}, overwrite...)...).Expect(3, "violation")
	for _, file := range kept {
		assert.NotEqual(t, "broken\n", w.Read(file))
	}

	w.Run(overwrite...).Expect(0)
	assert.Equal(t, "broken\n", w.Read(kept[0]))
	w.Scratch(append([]string{"run", "web", "--"}, showLinks...)...).Expect(0, "inputs: 0 0", linked)
}

func TestASuiteLinksAsUsualInABaseThatGOFLAGSCannotName(t *testing.T) {
	t.Parallel()
	w := showingModule(t)
	w.Env["SCRATCH_BASE"] = w.Tmp + "/my roots"
	w.Scratch(append([]string{"test", "unit", "--"}, showLinks...)...).Expect(0, "inputs: 0 0", linked)
}

func TestParallelRunsShareKeptBinaries(t *testing.T) {
	t.Parallel()
	w := showingModule(t)
	args := append([]string{"scratch", "test", "--"}, showLinks...)
	var runs []*world.Proc
	for range 4 {
		runs = append(runs, w.Start(args...))
	}
	for _, run := range runs {
		run.Wait().Expect(0, "inputs: 0 0")
	}
	assert.Len(t, keptBinaries(t, w), 1)
	w.Run(args...).Expect(0, "inputs: 0 0").Lacks(linked)
}

func TestARunInsideASuiteKeepsItsOwnBinaries(t *testing.T) {
	t.Parallel()
	w := showingModule(t)
	if dir := w.Env["GOCOVERDIR"]; dir != "" { // the inner scratch measures its own coverage
		w.Write("scratch.yaml", "test: {allow: {write: ["+dir+"]}}\n")
	}
	w.Scratch("exec", "--", "scratch", "exec", "--", "printenv", "GOFLAGS").Expect(0, "-toolexec=")
	w.Scratch("exec", "--", "scratch", "exec", "--", "go", "test", ".").Expect(0, "ok  \t")
	w.Scratch("exec", "--", "scratch", "test").Expect(0, "ok  \t").Lacks("left out of GOFLAGS")
}

func TestKeepingBinariesSharesAllOfGosBuildCache(t *testing.T) {
	t.Parallel()
	w := showingModule(t)
	const compiled = "/compile -o "
	commands := []string{"go test", "scratch test --", "scratch test unit --"}
	for _, first := range commands {
		writeLib(w, rand.Int()) // the build cache outlives the test
		w.Run(append(strings.Fields(first), "-count=1", "-x", ".")...).Expect(0, compiled)
		for _, next := range commands {
			w.Run(append(strings.Fields(next), "-count=1", "-x", ".")...).Expect(0).Lacks(compiled)
		}
	}
}

// buildInputs holds the settings of a build that are switched on.
type buildInputs map[string]bool

// apply writes the sources, sets the environment variables, and returns the flags of go test.
func (on buildInputs) apply(w *world.World, paths map[bool]string) []string {
	number := map[bool]int{true: 1}
	writeLib(w, number[on["source"]])
	w.Write("data.txt", fmt.Sprint(number[on["embedded file"]]))
	cgo := (on["race"] || on["native"]) && !on["toolchain"] // the other toolchain comes without cgo
	w.Env["PATH"], w.Env["CGO_ENABLED"] = paths[on["toolchain"]], fmt.Sprint(number[cgo])
	w.Env["CGO_CPPFLAGS"] = map[bool]string{true: "-DVALUE=2"}[on["cgo flags"]]
	tags := slices.DeleteFunc([]string{"extra", "native"}, func(tag string) bool { return !on[tag] })
	return []string{
		"-count=1", "-vet=off", "-v", ".", "-tags=" + strings.Join(tags, ","),
		fmt.Sprint("-ldflags=-X example.com/app.stamp=", on["ldflags"]),
		fmt.Sprint("-cover=", on["cover"]), fmt.Sprint("-race=", on["race"] && cgo),
	}
}

func TestAKeptBinaryAlwaysGivesWhatGoTestGives(t *testing.T) {
	t.Parallel()
	quick := []string{"source", "embedded file", "extra", "ldflags"}
	t.Run("quick", func(t *testing.T) {
		t.Parallel()
		compareWithGoTest(t, showingModule(t), buildInputs{}, quick, "")
	})
	// Each of these worlds compiles the standard library again, so they use the caller's build cache.
	t.Run("cgo", func(t *testing.T) {
		t.Parallel()
		world.Slow(t)
		world.Need(t, "gcc")
		w := world.New(t)
		writeShowingModule(w)
		compareWithGoTest(t, w, buildInputs{"native": true}, []string{"cgo flags", "source"}, "")
	})
	t.Run("all", func(t *testing.T) {
		t.Parallel()
		world.Slow(t)
		world.Need(t, "gcc")
		w := world.New(t)
		writeShowingModule(w)
		all := append([]string{"cover", "race", "native", "cgo flags", "toolchain"}, quick...)
		compareWithGoTest(t, w, buildInputs{}, all, world.InstallGo(t, "1.24"))
	})
}

// compareWithGoTest switches each input once, in a random order. Half of the time it also switches the input back and
// forth, which finds the binaries that were just kept. otherGo is the prefix of a second toolchain.
func compareWithGoTest(t *testing.T, w *world.World, on buildInputs, inputs []string, otherGo string) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	paths := map[bool]string{false: w.Env["PATH"], true: otherGo + "/bin:" + w.Env["PATH"]}
	compare := func() {
		flags := on.apply(w, paths)
		want := w.Run(append([]string{"go", "test"}, flags...)...)
		require.Regexp(t, shownInputs, want.Stdout, "%s", want)
		for _, verb := range []string{"test --", "test unit --"} {
			got := w.Scratch(append(strings.Fields(verb), flags...)...).Expect(want.Code)
			require.Equal(t, shownInputs.FindString(want.Stdout), shownInputs.FindString(got.Stdout), "%v", on)
		}
	}
	compare()
	for _, i := range random.Perm(len(inputs)) {
		for range 1 + 2*random.IntN(2) {
			on[inputs[i]] = !on[inputs[i]]
			compare()
		}
	}
	assert.LessOrEqual(t, len(keptBinaries(t, w)), 4, "each of the two caches keeps two binaries of a package")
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

var FromC int

func Value() int { return int(C.value()) }
`)
	for value := range 2 {
		w.Write("c/value.c", fmt.Sprintf("int value(void) { return %d; }\n", value))
		w.Run("sh", "-c", "cd c && gcc -c value.c && ar rcs value.a value.o").Expect(0)
		for _, flag := range []string{"-ldflags=", "-ldflags=-tmpdir=" + w.Mkdir("objects")} {
			w.Scratch("test", "--", "-count=1", "-vet=off", flag, "-v", ".").Expect(0, fmt.Sprint("inputs: ", value))
		}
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
