//go:build linux

package world

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// RequireToolkit makes the checkout the module example.com/app, which can import this repository's packages.
// Prefer it to a copy of the repository: go's build cache is keyed by path, so each copy is compiled again.
func (w *World) RequireToolkit() {
	w.t.Helper()
	source := repo
	if w.dropped() {
		source = Cached(w.t, fmt.Sprintf("source-%.4x", sha256.Sum256([]byte(repo))), mirrorRepo)
	}
	dependOnSources(w.t)
	w.Copy("go.sum", "go.sum")
	w.Write("go.mod", strings.Replace(w.Read(Repo("go.mod")), Module, "example.com/app", 1)+
		fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", Module, source))
}

// mirrorRepo makes dir a copy of this repository that any user can read.
// It writes only what differs, as another process may be compiling from it.
func mirrorRepo(dir string) error {
	wanted := map[string]bool{}
	err := walkSource(repo, func(path string, info fs.FileInfo) error {
		dest := dir + strings.TrimPrefix(path, repo)
		wanted[dest] = true
		if !info.Mode().IsRegular() {
			return nil
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if old, err := os.ReadFile(dest); err == nil && bytes.Equal(old, data) {
			return nil
		}
		return errors.Join(os.MkdirAll(filepath.Dir(dest), 0o755), os.WriteFile(dest, data, 0o644))
	})
	if err != nil {
		return err
	}
	return walkSource(dir, func(path string, _ fs.FileInfo) error {
		if wanted[path] {
			return nil
		}
		return os.RemoveAll(path)
	})
}
