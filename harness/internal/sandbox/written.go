package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// Left is what tests wrote and did not remove.
type Left struct{ Home, Checkout []guard.Written }

// Left picks from what the guard saw written those files that still exist. It names a folder in the scratch home only
// if it names nothing in that folder. Call it before the cell is removed.
func (c *Cell) Left(written []guard.Written) (left Left) {
	written = slices.DeleteFunc(slices.Clone(written), func(w guard.Written) bool {
		_, err := os.Lstat(w.Path)
		return err != nil
	})
	parents := map[string]bool{}
	for _, w := range written {
		parents[filepath.Dir(w.Path)] = true
	}
	for _, cache := range c.Policy.HomeCaches {
		for dir := cache; fspath.Below(dir, c.Policy.ScratchHome); dir = filepath.Dir(dir) {
			parents[dir] = parents[dir] || fspath.Exists(cache)
		}
	}
	seen := map[string]bool{}
	for _, w := range written {
		inHome := fspath.Below(w.Path, c.Policy.ScratchHome)
		if seen[w.Path] || inHome && parents[w.Path] {
			continue
		}
		seen[w.Path] = true
		if inHome {
			w.Path = "~" + filepath.ToSlash(w.Path[len(c.Policy.ScratchHome):])
			left.Home = append(left.Home, w)
		} else {
			left.Checkout = append(left.Checkout, w)
		}
	}
	return left
}

// Relative returns an absolute path from the repo if it lies in the checkout, and any other path as it is.
func (s *Sandbox) Relative(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	resolved := filepath.Join(fspath.Resolve(filepath.Dir(path)), filepath.Base(path))
	if rel, err := filepath.Rel(s.Spec.Repo, resolved); err == nil && fspath.Below(resolved, s.Checkout()) {
		return rel
	}
	return path
}
