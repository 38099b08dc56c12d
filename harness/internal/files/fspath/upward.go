package fspath

import (
	"os"
	"path/filepath"
)

// Exists reports whether path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Nearest is path if it exists, else the nearest folder above it that does.
func Nearest(path string) string {
	for !Exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// Upward returns the first folder, from dir up, that holds name, or "".
func Upward(dir, name string) string {
	for {
		if Exists(filepath.Join(dir, name)) {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// IsDir reports whether a path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
