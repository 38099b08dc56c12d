package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
)

// crowded are the folders of a home that hold more than one program's files.
var crowded = []string{
	".local", ".local/share", ".local/state", ".local/opt", ".config", ".cache", ".cargo", ".nix-profile",
	"bin", "opt", "usr", "local", "Applications", "Library", "AppData", "AppData/Local", "AppData/Roaming",
	"Desktop", "Documents", "Downloads",
}

// broad reports whether granting dir would open more than a toolchain.
func (b *builder) broad(dir string) bool {
	dir = fspath.Resolve(dir)
	if fspath.AboveAny(dir, b.homes) || fspath.Within(b.checkout, dir) {
		return true
	}
	return slices.ContainsFunc(crowded, func(name string) bool {
		// Links are followed in $HOME alone: inside a safe test, the account's home may not be looked at.
		return dir == fspath.Resolve(filepath.Join(fspath.Home(), name)) ||
			slices.ContainsFunc(b.homes, func(home string) bool { return dir == filepath.Join(home, name) })
	})
}

// grant makes the install of program readable, but for its credentials.
func (b *builder) grant(program string) {
	t, top := b.current, prefix(program)
	for _, name := range t.hidden {
		include(&b.Hidden, filepath.Join(top, name))
	}
	var parts []string
	for _, pattern := range t.parts {
		// Unlike filepath.Glob, this takes no character of top for a wildcard.
		matches, _ := fs.Glob(os.DirFS(top), pattern)
		for _, match := range matches {
			parts = append(parts, filepath.Join(top, match))
		}
	}
	if len(parts) > 0 && !b.broad(top) {
		parts = []string{top}
	}
	b.read(parts...)
	b.read(program)
	for _, name := range t.programs {
		if sibling := filepath.Join(filepath.Dir(program), name); fspath.Exists(sibling) {
			b.read(sibling)
		}
	}
}

// read grants the paths that are neither broad nor readable already.
func (b *builder) read(paths ...string) {
	for _, path := range paths {
		route := fspath.Follow(path)
		open := func(p string) bool {
			return fspath.WithinAny(p, b.Read) || fspath.WithinAny(p, syspaths.Trees) && !fspath.WithinAny(p, b.homes)
		}
		if filepath.IsAbs(path) && !b.broad(path) && (!open(path) || !open(route.Path)) {
			include(&b.Read, path)
		}
	}
}
