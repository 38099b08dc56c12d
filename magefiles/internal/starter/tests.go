package starter

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A runnerSuite is an entry of test.suites.
type runnerSuite struct{ name, run, toolchain string }

// testSection makes `scratch test` reach the tests that the repo has. It is empty if that needs no setting.
func testSection(dir string) string {
	var b strings.Builder
	if len(innerModules(dir)) > 0 {
		b.WriteString("  modules: all  # every Go module that has tests\n")
	}
	for i, s := range runnerSuites(dir) {
		if i == 0 {
			b.WriteString("  suites:\n")
		}
		b.WriteString("    " + s.name + ":\n      run: " + s.run + "\n      toolchains: [" + s.toolchain + "]\n")
	}
	if b.Len() == 0 {
		return ""
	}
	return "test:\n" + b.String()
}

// innerModules lists the Go modules below dir, whose tests `go test ./...` leaves out.
func innerModules(dir string) []string {
	return slices.DeleteFunc(projectDirs(dir, "."), func(sub string) bool {
		return sub == "." || path.Base(sub) == "magefiles" || !exists(dir, sub+"/go.mod")
	})
}

// runnerSuites gives a suite for each project of another language. The suite runs the project's own test command,
// since only that knows where the tests are. A project that has one stands for those of its language below it.
func runnerSuites(dir string) (suites []runnerSuite) {
	covered := map[string][]string{}
	for _, sub := range projectDirs(dir, ".") {
		for _, s := range suitesIn(filepath.Join(dir, sub)) {
			isAbove := func(other string) bool { return other == "." || strings.HasPrefix(sub, other+"/") }
			if slices.ContainsFunc(covered[s.toolchain], isAbove) {
				continue
			}
			covered[s.toolchain] = append(covered[s.toolchain], sub)
			if sub != "." {
				s.name += "-" + strings.Map(nameCharacter, sub)
				s.run = "cd " + quote(sub) + " && " + s.run
			}
			suites = append(suites, s)
		}
	}
	return suites
}

func nameCharacter(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' {
		return r
	}
	return '-'
}

func suitesIn(dir string) (suites []runnerSuite) {
	// npm init writes a script that only fails.
	if script := packageJSON(dir).Scripts["test"]; script != "" && !strings.Contains(script, "no test specified") {
		suites = append(suites, runnerSuite{"node", "npm test --", "node"})
	}
	settings := read(dir, "pyproject.toml") + read(dir, "setup.cfg") + read(dir, "tox.ini") +
		read(dir, "requirements.txt") + read(dir, "requirements-dev.txt")
	if first(dir, "pytest.ini", "conftest.py", "tests/conftest.py") != "" || strings.Contains(settings, "pytest") {
		python := first(dir, ".venv/bin/python", "venv/bin/python", ".venv/Scripts/python.exe")
		suites = append(suites, runnerSuite{"python", cmp.Or(python, "python3") + " -m pytest", "python"})
	}
	if exists(dir, "Cargo.toml") {
		suites = append(suites, runnerSuite{"rust", "cargo test --offline", "rust"})
	}
	return suites
}

// projectDirs lists sub and the directories below it, but for dependencies, test data and other checkouts.
func projectDirs(top, sub string) []string {
	dirs := []string{sub}
	entries, _ := os.ReadDir(filepath.Join(top, sub))
	skipped := []string{"node_modules", "vendor", "testdata", "fixtures", "target", "venv", "dist"}
	for _, e := range entries {
		below := path.Join(sub, e.Name())
		if e.IsDir() && !strings.ContainsAny(e.Name()[:1], "._") && !slices.Contains(skipped, e.Name()) &&
			!exists(top, below+"/.git") {
			dirs = append(dirs, projectDirs(top, below)...)
		}
	}
	return dirs
}
