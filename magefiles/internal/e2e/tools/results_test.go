//go:build integration && linux

package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAPassIsNotReusedOnceAMissingFileAppears(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ imports, code, file string }{
		"read":    {"os", `os.ReadFile("../.env")`, ".env"},
		"stat":    {"os", `if _, err := os.Stat("../.env"); err == nil { os.ReadFile("../.env") }`, ".env"},
		"program": {"os/exec", `exec.Command("a-new-program").Run()`, "bin/a-new-program"},
	} {
		t.Run(name, func(t *testing.T) {
			world.Each(t, func(t *testing.T, w *world.World) {
				// In the real home, even the look would be a violation.
				top := w.Mkdir(w.Dir + "/project")
				w.Checkout, w.Env["PATH"] = w.Mkdir(top+"/app"), w.Mkdir(top+"/bin")+":"+w.Env["PATH"]
				probe(w, c.imports, "func TestIt(*testing.T) { "+c.code+" }")
				configure(w, "policy: strict")
				w.Age(".")
				scratchTest(t, w).Expect(0)
				file := w.Write(top+"/"+c.file, "#!/bin/sh\n")
				scratchTest(t, w).Expect(3, file)
			})
		})
	}
}

func TestAPackageThatUsesThousandsOfFilesIsCached(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	const files = 4200
	probe(w, "fmt os", fmt.Sprintf(`func TestIt(*testing.T) {
	for i := range %d { os.Stat(fmt.Sprint("testdata/", i)) }
}`, files))
	w.Age(".")
	scratchTest(t, w).Expect(0).Lacks("(cached)")
	scratchTest(t, w).Expect(0, "(cached)", "isolation proven")
	w.Write(fmt.Sprint("testdata/", files-1), "")
	scratchTest(t, w).Expect(0).Lacks("(cached)")
}

func TestAViolationIsReportedFromAFullDisk(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "mount a small disk")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Mount("tmpfs", w.Mkdir(w.Base), "tmpfs", 0, fmt.Sprintf("mode=755,uid=%d,size=64m", w.UID))
		probe(w, "os", fmt.Sprintf(`func TestIt(*testing.T) {
	f, err := os.Create(os.TempDir() + "/big")
	for err == nil { _, err = f.Write(make([]byte, 1<<20)) }
	os.ReadFile(%q)
}`, w.Path("~/notes.txt")))
		scratchTest(t, w).Expect(3, "TestIt", "read "+w.Path("~/notes.txt"))
		w.Env["SCRATCH_KEEP"] = "1" // so the disk stays full
		scratchTest(t, w).Expect(3, "TestIt", "read "+w.Path("~/notes.txt"))
	})
}

func TestEachOfManyTestsIsBlamedForItsOwnViolation(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		const tests = 230
		var code strings.Builder
		for i := range tests {
			fmt.Fprintf(&code, "func Test%d(*testing.T) { os.ReadFile(%q) }\n", i, w.Path("~/notes.txt"))
		}
		probe(w, "os", code.String())
		r := scratchTest(t, w, "--", "-v")
		r.Expect(3).Lacks("--- PASS")
		require.Len(t, r.Violations, tests)
		for i, v := range r.Violations {
			assert.Equal(t, fmt.Sprint("Test", i, " 1"), fmt.Sprint(v.Test, " ", v.Count))
		}
	})
}

func TestARunWithoutTestsProvesNothing(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		const proven, none = "isolation proven", "no test ran"
		probe(w, "", "func TestIt(*testing.T) {}")
		w.Write("other/other_test.go", source("other", "", "func TestOther(*testing.T) {}"))
		w.Write("plain/plain.go", "package plain\n")
		for _, args := range []string{"-run=Nothing", "-run=Nothing", "./plain"} {
			scratchTest(t, w, "--", args).Expect(2, none).Lacks(proven)
		}
		for _, args := range []string{"-list=. .", "-c -o /dev/null ."} {
			scratchTest(t, w, strings.Fields("-- "+args)...).Expect(0, none).Lacks(proven)
		}
		scratchTest(t, w, "--", "-run=TestIt").Expect(0, proven).Lacks(none)
		scratchTest(t, w, "--", "-run=TestIt").Expect(0, proven, "(cached)").Lacks(none)

		w.Env["SCRATCH_QUIET"] = "0"
		scratchTest(t, w, "--", "-json", "-run=Nothing").Expect(2, none)
		scratchTest(t, w, "--", "-json", "-run=TestIt").Expect(0, proven)
	})
}

func TestAFailureFromTheUserDatabaseGetsAHint(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		const hint = "HOME is a scratch home"
		w.StandInAccount()
		probe(w, "os os/user", `func TestHome(t *testing.T) {
	if u, _ := user.Current(); u.HomeDir != os.Getenv("HOME") { t.Fail() }
}
func TestLooksUp(*testing.T) { user.Current() }
func TestFails(t *testing.T) { t.Fail() }`)
		w.Run("go", "test", "-run=Home").Expect(0)
		scratchTest(t, w, "--", "-run=Home").Expect(1, hint)
		if world.Level == "kernel" { // level hook cannot tell whether C code has read the database
			scratchTest(t, w, "--", "-run=Fails").Expect(1).Lacks(hint)
		}
		scratchTest(t, w, "--", "-run=LooksUp").Expect(0).Lacks(hint)
		scratchTest(t, w, "--", "-run=LooksUp").Expect(0, "(cached)")
	})
}

func TestACacheProgramGetsTheCallersVariables(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	probe(w, "", "func TestIt(*testing.T) {}")
	// The program only says what it was given. A working one would start empty, and compile the standard library.
	w.Env["GOCACHEPROG"] = w.Write("~/bin/cache", "#!/bin/sh\necho \"store in $HOME with $CACHE_TOKEN\" >&2\n")
	w.Env["CACHE_TOKEN"] = "token"
	w.Run("go", "test").Expect(1, "store in "+w.Home+" with token")
	assert.Contains(t, w.Scratch("test").Stderr, "store in "+w.Home+" with token")
}
