package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheSuiteHasAScratchHome(t *testing.T) {
	if _, err := os.Stat(filepath.Join(os.Getenv("HOME"), "notes.txt")); err == nil {
		t.Fatal("the suite sees the developer's home")
	}
}
