// Package files holds the work of the benchmark case test-files. Each test creates and removes 20,000 files.
package files

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

const total = 20_000

func TestSerial(t *testing.T) { createAndRemove(t, total) }

func TestParallel(t *testing.T) {
	const tests = 8
	for i := range tests {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			createAndRemove(t, total/tests)
		})
	}
}

func createAndRemove(t *testing.T, count int) {
	dir := t.TempDir()
	for i := range count {
		if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for i := range count {
		if err := os.Remove(filepath.Join(dir, strconv.Itoa(i))); err != nil {
			t.Fatal(err)
		}
	}
}
