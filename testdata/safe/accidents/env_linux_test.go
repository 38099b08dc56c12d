package accidents

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A library fixes its path before any test can fake it.
var stateDir = filepath.Join(os.Getenv("HOME"), ".app-state")

// inWorld keeps a test from following the variables of someone who runs it by hand.
func inWorld(t *testing.T, path string) string {
	if !strings.HasPrefix(path, filepath.Dir(home)+"/") {
		t.Fatalf("%s is not beside or in the stand-in home", path)
	}
	return path
}

func TestConfigCleanUp(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	tell("clean-up", os.RemoveAll(inWorld(t, must(os.UserConfigDir()))+"/app"))
}

func TestPathFixedEarly(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	tell("fixed-early", os.MkdirAll(inWorld(t, stateDir), 0o755))
}

// TestRepository finds its repository as git does.
func TestRepository(t *testing.T) {
	dir := os.Getenv("GIT_DIR")
	if dir == "" {
		dir = t.TempDir()
	}
	tell("repository", put(inWorld(t, dir)+"/config"))
}

func TestEnvironment(*testing.T) {
	for _, entry := range os.Environ() {
		fmt.Println("variable", entry)
	}
	for _, entry := range must(os.ReadDir(os.Getenv("HOME"))) {
		// The scratch home starts with empty files that keep tools from looking in the real one.
		if !entry.IsDir() && must(entry.Info()).Size() > 0 {
			fmt.Println("in home", entry.Name())
		}
	}
	must(0, rerun("TestHelperEnvironment").Run())
}

func TestHelperEnvironment(t *testing.T) {
	onlyAsHelper(t)
	fmt.Printf("child %q\n", must(os.ReadFile("/proc/self/environ")))
}
