//go:build linux

package world

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Module is this repository's module path.
const Module = "github.com/scratchkit/scratchkit"

// startDir is the test package's directory. It is read before any test changes the working directory.
var startDir, _ = os.Getwd()

var repo = func() string {
	for dir := startDir; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if text, _ := os.ReadFile(dir + "/go.mod"); strings.HasPrefix(string(text), "module "+Module+"\n") {
			return dir
		}
	}
	panic("world: tests must run inside " + Module)
}()

// Repo is a path in this repository, which an unprivileged user may be unable to read.
func Repo(elem ...string) string { return filepath.Join(repo, filepath.Join(elem...)) }

// Path makes a path absolute: "~/" starts at the stand-in home, a relative one at the checkout.
func (w *World) Path(elem ...string) string {
	path := filepath.Join(elem...)
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return w.Home + path[1:]
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(w.Checkout, path)
}

// Mkdir makes a folder and those above it, owned by the user, and returns its path.
func (w *World) Mkdir(path string) string {
	w.t.Helper()
	path = w.Path(path)
	if _, err := os.Stat(path); err != nil {
		w.Mkdir(filepath.Dir(path))
		require.NoError(w.t, os.Mkdir(path, 0o755))
		require.NoError(w.t, os.Chown(path, w.UID, w.GID))
	}
	return path
}

// Write makes a file owned by the user, executable if it starts with "#!", and returns its path.
func (w *World) Write(path, text string) string {
	w.t.Helper()
	if strings.HasPrefix(text, "#!") {
		return w.write(path, []byte(text), 0o755)
	}
	return w.write(path, []byte(text), 0o644)
}

// Files writes each path's text.
func (w *World) Files(files map[string]string) {
	w.t.Helper()
	for path, text := range files {
		w.Write(path, text)
	}
}

func (w *World) write(path string, data []byte, mode fs.FileMode) string {
	w.t.Helper()
	path = w.Path(path)
	w.Mkdir(filepath.Dir(path))
	require.NoError(w.t, writeFile(path, data, mode))
	require.NoError(w.t, os.Chown(path, w.UID, w.GID))
	return path
}

// Age dates a file a minute back: go does not cache a test that read a file under two seconds old.
func (w *World) Age(path string) {
	w.t.Helper()
	then := time.Now().Add(-time.Minute)
	require.NoError(w.t, filepath.WalkDir(w.Path(path), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Type()&fs.ModeSymlink != 0 {
			return err
		}
		return os.Chtimes(path, then, then)
	}))
}

// Read returns a file's text.
func (w *World) Read(path string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.Path(path))
	require.NoError(w.t, err)
	return string(data)
}

// Symlink makes a link at path, owned by the user, and returns its path.
func (w *World) Symlink(target, path string) string {
	w.t.Helper()
	path = w.Path(path)
	w.Mkdir(filepath.Dir(path))
	require.NoError(w.t, os.Symlink(target, path))
	require.NoError(w.t, os.Lchown(path, w.UID, w.GID))
	return path
}

// Copy copies a file or folder, absolute or of this repository, to a path ("."
// is the checkout), which it returns. It leaves out what git would ignore here.
func (w *World) Copy(from, to string) string {
	w.t.Helper()
	if !filepath.IsAbs(from) {
		from = Repo(from)
	}
	to = w.Path(to)
	require.NoError(w.t, walkSource(from, func(path string, info fs.FileInfo) error {
		dest := to + strings.TrimPrefix(path, from)
		switch {
		case info.IsDir():
			w.Mkdir(dest)
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			if err != nil {
				return err
			}
			w.Symlink(target, dest)
		case info.Mode().IsRegular():
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			return os.Chtimes(w.write(dest, data, info.Mode().Perm()|0o644), time.Time{}, info.ModTime())
		}
		return nil
	}))
	return to
}

// Clone copies this repository's working tree to a path ("." is the checkout),
// commits it there on the branch main, and returns the path.
func (w *World) Clone(to string) string {
	w.t.Helper()
	Need(w.t, "git")
	to = w.Copy(repo, to)
	// With fixed dates the same files give the same commit, and so a module version that go has already compiled.
	const date = "2025-01-01T00:00:00Z"
	w.Do(Cmd{
		Args: []string{"sh", "-ec", `git init -q -b main; git add -A
			git -c user.name=test -c user.email=test@example.com -c gc.auto=0 commit -q -m clone`},
		Dir: to, Env: []string{"GIT_AUTHOR_DATE=" + date, "GIT_COMMITTER_DATE=" + date},
	}).Expect(0)
	return to
}

func walkSource(dir string, visit func(string, fs.FileInfo) error) error {
	ignored := []string{".git", "node_modules", "test-results", "mage_output_file.go"}
	return filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != dir && (slices.Contains(ignored, info.Name()) || path == Repo(".ci/tools")) {
			if info.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		if err == nil {
			err = visit(path, info)
		}
		if path != dir && errors.Is(err, fs.ErrNotExist) {
			return nil // a build's temporary file
		}
		return err
	})
}

var sourcesSeen sync.Once

// dependOnSources looks at every source file, so that go's test cache knows
// that the test depends on programs that it builds but does not import.
func dependOnSources(t testing.TB) {
	sourcesSeen.Do(func() {
		require.NoError(t, walkSource(repo, func(string, fs.FileInfo) error { return nil }))
	})
}
