//go:build nearmiss

// Each of these differs a little from an allowed call, and is refused:
//
//	scratch test -- -tags nearmiss

package strict

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestMissCheckerWritesToARealPath(t *testing.T) {
	run(t, exec.Command(checker, "--out", "report.txt"))
}

func TestMissCheckerClimbsOutOfTheFixtureRoot(t *testing.T) {
	path, err := filepath.Abs("climbed.txt")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	run(t, exec.Command(checker, "--out", dir+strings.Repeat("/..", strings.Count(dir, "/"))+path))
}

func TestMissTestRunsTheCheckersQuery(t *testing.T) {
	run(t, exec.Command("git", "--git-dir=.git", "status", "--porcelain", "--", "metadata.json"))
}

func TestMissShellAroundTheChecker(t *testing.T) {
	run(t, exec.Command("/bin/sh", "-c", checker+` --out "$0"`, filepath.Join(t.TempDir(), "report.txt")))
}

func TestMissDoubleGetsOtherArguments(t *testing.T) {
	run(t, exec.Command("bash", script(t, "deploy", double), "--force", "staging"))
}

func TestMissDoubleHasOtherBytes(t *testing.T) {
	run(t, exec.Command(script(t, "deploy", double+"\n"), "--dry-run", "staging"))
}

func TestMissDoubleUnderBashHasOtherBytes(t *testing.T) {
	run(t, exec.Command("bash", script(t, "deploy", double+"\n"), "--dry-run", "staging"))
}

func TestMissAnotherBashLine(t *testing.T) {
	run(t, exec.Command("bash", "-c", "export -p >/dev/null"))
}

func TestMissVariableReachesAChildStartedByPath(t *testing.T) {
	t.Setenv("API_TOKEN", "not for children")
	run(t, exec.Command(checker, "--out", filepath.Join(t.TempDir(), "report.txt")))
}

func TestMissHomeReachesAChildStartedByPath(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	run(t, exec.Command(checker, "--out", filepath.Join(t.TempDir(), "report.txt")))
}

func TestMissAnotherExecutableUnderAnAllowedName(t *testing.T) {
	cmd := exec.Command("/bin/sh", "-c", "export -p")
	cmd.Args[0] = "bash"
	run(t, cmd)
}

func TestMissImpostorFirstOnPath(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(script(t, "bash", "#!/bin/sh\n")))
	run(t, exec.Command("bash", "-c", "export -p"))
}

func TestMissExtraDescriptor(t *testing.T) {
	file, err := os.Open("metadata.json")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd := exec.Command("bash", "-c", "export -p")
	cmd.ExtraFiles = []*os.File{file}
	run(t, cmd)
}
