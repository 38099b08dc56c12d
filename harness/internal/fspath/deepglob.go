package fspath

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ExpandDeep returns the existing paths that a pattern matches, in which an element ** stands for any number of
// elements. At the end of the pattern it matches the directory before it, which covers all below. It enters no .git.
func ExpandDeep(pattern string) (paths []string) {
	before, after, deep := strings.Cut(pattern+separator, separator+"**"+separator)
	if !deep || after == "" {
		return slices.DeleteFunc(Expand(filepath.Clean(before)), func(path string) bool {
			_, err := os.Stat(path)
			return err != nil
		})
	}
	for _, top := range Expand(before) {
		// With a separator at its end, top may be a link.
		_ = filepath.WalkDir(top+separator, func(dir string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return nil //nolint:nilerr // what cannot be listed matches nothing
			} else if entry.Name() == ".git" {
				return filepath.SkipDir
			}
			paths = append(paths, ExpandDeep(filepath.Join(dir, after))...)
			return nil
		})
	}
	return paths
}
