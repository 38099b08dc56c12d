//go:build linux

package world

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
)

// Snapshot is the content, modes, owners and times of all in the stand-in home.
type Snapshot struct {
	except []string
	files  map[string]string
}

// Snapshot records the home with the checkout in it, but for the given paths ("." is the checkout).
func (w *World) Snapshot(except ...string) Snapshot {
	w.t.Helper()
	s := Snapshot{files: map[string]string{}}
	for _, path := range except {
		s.except = append(s.except, w.Path(path))
	}
	require.NoError(w.t, filepath.Walk(w.Home, func(path string, info fs.FileInfo, err error) error {
		if slices.Contains(s.except, path) {
			if info != nil && info.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		state := fmt.Sprintf("%v %d:%d", info.Mode(), stat.Uid, stat.Gid)
		// Making an excepted path changes the times of its folder.
		if !slices.ContainsFunc(s.except, func(e string) bool { return filepath.Dir(e) == path }) {
			state += fmt.Sprintf(" mtime %d ctime %d", stat.Mtim.Nano(), stat.Ctim.Nano())
		}
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			state += fmt.Sprintf(" sha256 %.8x", sha256.Sum256(data))
		} else if target, err := os.Readlink(path); err == nil {
			state += " -> " + target
		}
		s.files["~"+strings.TrimPrefix(path, w.Home)] = state
		return nil
	}))
	return s
}

// Changes describes each difference from an earlier snapshot, as "~/path: what".
func (w *World) Changes(before Snapshot) []string {
	w.t.Helper()
	var changes []string
	now := w.Snapshot(before.except...)
	for path, state := range now.files {
		if old, ok := before.files[path]; !ok {
			changes = append(changes, path+": made")
		} else if old != state {
			changes = append(changes, fmt.Sprintf("%s: was %s, is %s", path, old, state))
		}
	}
	for path := range before.files {
		if _, ok := now.files[path]; !ok {
			changes = append(changes, path+": removed")
		}
	}
	slices.Sort(changes)
	return changes
}

// AssertUnchanged stops the test if the home differs from the snapshot.
func (w *World) AssertUnchanged(before Snapshot) {
	w.t.Helper()
	if changes := w.Changes(before); len(changes) > 0 {
		w.t.Fatalf("the stand-in home changed:\n%s", strings.Join(changes, "\n"))
	}
}
