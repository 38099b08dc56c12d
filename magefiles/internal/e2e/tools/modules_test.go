//go:build integration && linux

package tools

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const listens = `func TestIt(t *testing.T) {
	if _, err := net.Listen("tcp", "127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
}`

// modules makes a module with one test in each folder.
func modules(w *world.World, imports, code string, dirs ...string) {
	for _, dir := range dirs {
		w.Write(dir+"/go.mod", "module example.com/"+strings.Replace(dir, ".", "top", 1)+"\n\ngo 1.24\n")
		w.Write(dir+"/it_test.go", source("it", imports, code))
	}
}

func TestModulesAreNamedOrTested(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		modules(w, "", "func TestIt(*testing.T) {}", ".", "a", "a/b", "testdata/x", "a/vendor/y", "_old")
		w.Write("tools/go.mod", "module example.com/tools\n")
		w.Write("go.work", "go 1.24\n\nuse (\n\t.\n\t./a\n)\n")
		scratchTest(t, w).Expect(0, "example.com/top", "modules left out: ./a, ./a/b; ").Lacks("example.com/a")

		configure(w, "modules: all")
		var passed []string
		for line := range strings.Lines(scratchTest(t, w, "--", "-json").Expect(0).Lacks("left out").Stdout) {
			var event struct{ Action, Package, Test string }
			require.NoError(t, json.Unmarshal([]byte(line), &event))
			if event.Action == "pass" && event.Test != "" {
				passed = append(passed, event.Package)
			}
		}
		assert.Equal(t, []string{"example.com/top", "example.com/a", "example.com/a/b"}, passed)
		scratchTest(t, w, "--", ".").Expect(0).Lacks("example.com/a")

		configure(w, "modules: [a/b]")
		scratchTest(t, w).Expect(0, "example.com/a/b").Lacks("example.com/top")
	})
}

func TestModulesShareOneReportAndOneConfiguration(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		modules(w, "net", listens, "a", "b")
		scratchTest(t, w).Expect(2, "set test.modules to all")
		configure(w, "modules: all", "policy: strict")
		scratchTest(t, w).Expect(3, "2 violations", "a/it_test.go", "b/it_test.go")
		scratchTest(t, w, "--", "-failfast").Expect(3, "1 violation").Lacks("example.com/b")
		configure(w, "modules: all", "lease: [./b::TestIt]")
		scratchTest(t, w).Expect(3, "1 violation", "ok  \texample.com/b")
		scratchTest(t, w, "--learn", "--write").Expect(0)
		scratchTest(t, w).Expect(0, "ok  \texample.com/a", "ok  \texample.com/b")
	})
}

func TestABadModuleIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	modules(w, "", "", ".")
	w.Write("plain/file", "")
	w.Write("empty/go.mod", "")
	for entry, cause := range map[string]string{
		"missing": "no such file", "plain": "holds a go.mod", "empty": "names no module", "all": "write ./all",
		`""`: "empty",
	} {
		w.Write("scratch.yaml", fmt.Sprintf("test:\n  modules:\n    - .\n    - %s\n", entry))
		w.Scratch("test").Expect(2, "scratch.yaml:4", cause)
	}
	configure(w, "modules: all")
	modules(w, "", "", "a")
	w.Scratch("test", "--", "-coverprofile", w.Dir+"/cover").Expect(2, "each module would overwrite")
}

func TestAPatternOnTheCommandLineCoversOrNamesNestedModules(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Env["TEST_ARGS"] = "-vet=off"
	modules(w, "", "func TestIt(*testing.T) {}", ".", "a", "a/b")
	scratchTest(t, w, "--", "./...").Expect(0, "modules left out: ./a, ./a/b; ")
	configure(w, "modules: all")
	scratchTest(t, w, "--", "-short", "./...", "-run", "It").
		Expect(0, "example.com/top", "example.com/a\t", "example.com/a/b").Lacks("left out")
	configure(w, "modules: [a]")
	scratchTest(t, w, "--", "./a/...").Expect(0, "example.com/a\t", "left out: ./a/b; ").Lacks("example.com/top")
}

func TestDoctorReportsWhatARunWouldRefuse(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	modules(w, "", "", ".")
	for setting, cause := range map[string]string{
		"modules: nope": "holds a go.mod", "modules: ../sibling": "outside the checkout",
		"lease: [./nope/...]": "no folder ./nope", `allow: {write: ["$NOPE/"]}`: "NOPE",
	} {
		configure(w, setting)
		w.Scratch("doctor").Expect(2, "scratch.yaml:2", cause)
	}
}
