// Package fspath compares and resolves paths the way a kernel would see them.
package fspath

import (
	"os"
	"strings"
)

// Within reports whether path is dir or lies below it, element by element.
// Both must be clean and absolute; no file is looked at.
func Within(path, dir string) bool {
	if dir == "" || len(path) < len(dir) {
		return false
	}
	// This comes first because it settles most cases, and the guard asks dozens of times for each call.
	if len(path) > len(dir) && !os.IsPathSeparator(path[len(dir)]) && !os.IsPathSeparator(dir[len(dir)-1]) {
		return false
	}
	head := path[:len(dir)]
	return head == dir || foldsCase() && strings.EqualFold(head, dir)
}

// Below is Within without dir itself.
func Below(path, dir string) bool { return len(path) > len(dir) && Within(path, dir) }

// WithinAny reports whether path lies within one of dirs.
func WithinAny(path string, dirs []string) bool {
	for _, dir := range dirs {
		if Within(path, dir) {
			return true
		}
	}
	return false
}

// AboveAny reports whether one of paths lies within dir.
func AboveAny(dir string, paths []string) bool {
	for _, path := range paths {
		if Within(path, dir) {
			return true
		}
	}
	return false
}
