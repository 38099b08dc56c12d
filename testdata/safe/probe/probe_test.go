// Package probe tries what its variables tell it to, and ignores every error. It is small, so that it builds quickly.
package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestProbe(*testing.T) {
	fmt.Printf("word %q, built by %s\n", os.Getenv("WORD"), runtime.Version())
	for _, path := range filepath.SplitList(os.Getenv("READ")) {
		data, err := os.ReadFile(path)
		fmt.Printf("read %s: %q, %v\n", filepath.Base(path), data, err)
	}
	for _, path := range filepath.SplitList(os.Getenv("WRITE")) {
		fmt.Printf("write %s: %v\n", filepath.Base(path), os.WriteFile(path, []byte("written"), 0o644))
	}
	for _, path := range filepath.SplitList(os.Getenv("REMOVE")) {
		fmt.Printf("remove %s: %v\n", filepath.Base(path), os.Remove(path))
	}
}

func TestOther(t *testing.T) {
	if _, err := os.Stat(t.TempDir()); err != nil {
		t.Fatal(err)
	}
}
