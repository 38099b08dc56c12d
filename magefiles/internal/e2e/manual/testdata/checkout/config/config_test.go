package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSave(t *testing.T) {
	if err := os.WriteFile(filepath.Join(t.TempDir(), "config.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
}
