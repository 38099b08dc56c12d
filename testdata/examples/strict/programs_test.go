// Package strict shows a strict policy. Its tests call exec.Command as any
// others do; scratch.yaml lists what they may start.
package strict

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const checker = "scripts/check-metadata.sh"

// double stands in for a deployment tool. scratch.yaml pins these bytes.
const double = "#!/bin/bash\necho \"deploy $*\"\n"

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func script(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCheckerWritesItsReport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.txt")
	run(t, exec.Command(checker, "--out", path))
	report, err := os.ReadFile(path)
	if err != nil || !strings.HasPrefix(string(report), "metadata.json: ") {
		t.Fatalf("report %q, error %v", report, err)
	}
	t.Logf("%s", report)
}

func TestMetadataIsValid(t *testing.T) {
	if out := run(t, exec.Command("/usr/bin/python3", "-BEs", "tools/validate.py", "metadata.json")); out != "valid\n" {
		t.Fatal(out)
	}
}

func TestDoubleRunsByItself(t *testing.T) {
	out := run(t, exec.Command(script(t, "deploy", double), "--dry-run", "staging"))
	if out != "deploy --dry-run staging\n" {
		t.Fatal(out)
	}
}

// This test and the next pass only under the guard, which rebuilds the environment of bash.
func TestDoubleRunsUnderBashWithoutStartupFiles(t *testing.T) {
	t.Setenv("BASH_ENV", script(t, "startup", "echo startup file was read\n"))
	out := run(t, exec.Command("bash", script(t, "deploy", double), "--dry-run", "staging"))
	if out != "deploy --dry-run staging\n" {
		t.Fatal(out)
	}
}

func TestChildSeesOnlyPassedVariables(t *testing.T) {
	home := os.Getenv("HOME")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("API_TOKEN", "not for children")
	t.Setenv("REGION", "north")
	out := run(t, exec.Command("bash", "-c", "export -p"))
	for text, want := range map[string]bool{
		` HOME="` + home + `"`: true, ` REGION="north"`: true, " API_TOKEN=": false,
	} {
		if strings.Contains(out, text) != want {
			t.Errorf("the child has%s: %v, want %v", text, !want, want)
		}
	}
}
