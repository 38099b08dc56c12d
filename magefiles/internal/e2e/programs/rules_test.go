//go:build integration && linux

package programs

import (
	"strconv"
	"strings"
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestARuleThatCannotMeanWhatItSaysNamesItsLine(t *testing.T) {
	t.Parallel()
	base := world.New(t)
	probes(base, map[string]string{"TestPresent": `Stat("go.mod")`})
	base.Write("data.txt", "not a program\n")
	base.Write("test_a.py", "def test_present():\n    pass\n\nclass TestGroup:\n    def test_inner(self):\n"+
		"        pass\n")
	base.Write("a.test.js", "")
	base.Mkdir("internal")
	const rule, suite = "  programs:\n    r:\n", "  suites:\n    s:\n      run: \"true\"\n"
	pin := digest("")
	// The fault is on the last line.
	for _, c := range []struct{ name, config, want string }{
		{"no such program", rule + "      run: no-such-program x", "no-such-program"},
		{"no such script", rule + "      run: scripts/gone.sh", "scripts/gone.sh"},
		{"not executable", rule + "      run: ./data.txt", "data.txt"},
		{"unknown from", rule + "      run: ls\n      from:\n        - tests\n        - stranger", "stranger"},
		{"short pin", rule + "      run: ls\n      sha256: abc123", "64 hex digits"},
		{"empty pin", rule + "      run: ls\n      sha256: \"\"", "sha256"},
		{"malformed pin in a map", rule + "      run: ls\n      sha256:\n        go.mod: " + pin +
			"\n        data.txt: " + strings.Repeat("z", 64), "64 hex digits"},
		{"pin of no file", rule + "      run: ls\n      sha256:\n        gone.py: " + pin, "gone.py"},
		{"unpinned double", rule + "      run: <fixture> x", "needs a sha256 pin"},
		{"rest in the middle", rule + "      run: ls <rest> x", "must be the last"},
		{"misspelt placeholder", rule + "      run: [ls, <fixtures>]", "no placeholder"},
		{"unknown variable", rule + "      run: ls $NOWHERE", "NOWHERE"},
		{"children", rule + "      run: ls\n      children: some", "any"},
		{"pass by pattern", rule + "      run: ls\n      pass: [GIT_*]", "GIT_*"},
		{"lease on no test", "  lease:\n    - .::TestPresent\n    - .::TestAbsent", "TestAbsent"},
		{"lease on no test of any package", "  lease:\n    - ./...::TestAbsent", "TestAbsent"},
		{"lease on no folder", "  lease:\n    - ./gone::TestPresent", "gone"},
		{"lease on a subtest", "  lease:\n    - .::TestPresent/sub", "subtest"},
		{"lease on a folder without ./", "  lease:\n    - internal/...", "write ./internal/..."},
		{"lease on no pytest test", suite + "      lease:\n        - test_a.py::test_absent", "test_absent"},
		{
			"lease on no pytest method",
			suite + "      lease:\n        - test_a.py::TestGroup::test_inner\n" +
				"        - test_a.py::TestGroup::test_absent", "test_absent",
		},
		{"lease on one node test", suite + "      lease:\n        - a.test.js::one", "whole file"},
		{"no such runner", "  suites:\n    s:\n      run: no-such-runner", "no-such-runner"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, args := base.For(t), []string{"test"}
			if strings.Contains(c.config, "suites") {
				args = append(args, "s")
			}
			w.Write("scratch.yaml", "test:\n"+c.config+"\n")
			w.Scratch(args...).Expect(2, "scratch.yaml:"+strconv.Itoa(2+strings.Count(c.config, "\n"))+":", c.want)
		})
	}
	base.AssertNothingLeft()
}

func TestALeaseOnNoTestIsAnErrorOnlyIfItsPackageRuns(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	probes(w, map[string]string{"TestPresent": `Stat("go.mod")`})
	w.Write("other/other_test.go", "package other\n")
	w.Write("scratch.yaml", "test:\n  lease: [./other::TestAbsent]\n")
	w.Age(".")
	guarded(t, w, 0, "--", ".")
	for range 2 { // never cached
		guarded(t, w, 2).Expect(2, "scratch.yaml:2:")
	}
}
