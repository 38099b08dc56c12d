package fspath

import (
	"os"
	"path/filepath"
	"strings"
)

// GitDirs returns the directories in which git keeps a checkout's repository. For a linked work tree or a submodule,
// .git is a file that names a directory elsewhere, and that may name a common one in turn.
func GitDirs(checkout string) []string {
	dir := Resolve(filepath.Join(checkout, ".git"))
	if !Exists(dir) {
		return nil
	}
	dirs := []string{dir}
	if text, err := os.ReadFile(dir); err == nil {
		dir = Resolve(Abs(checkout, strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))))
		if !Exists(filepath.Join(dir, "HEAD")) {
			return dirs
		}
		dirs = append(dirs, dir)
	}
	if text, err := os.ReadFile(filepath.Join(dir, "commondir")); err == nil {
		if common := Resolve(Abs(dir, strings.TrimSpace(string(text)))); Exists(filepath.Join(common, "HEAD")) {
			dirs = append(dirs, common)
		}
	}
	return dirs
}
