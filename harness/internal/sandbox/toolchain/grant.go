package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// sharedDirs are the folders of a home that hold more than one program's files.
var sharedDirs = []string{
	".local", ".local/share", ".local/state", ".local/opt", ".config", ".cache", ".cargo", ".nix-profile",
	"bin", "opt", "usr", "local", "Applications", "Library", "AppData", "AppData/Local", "AppData/Roaming",
	"Desktop", "Documents", "Downloads",
}

// tooBroad reports whether granting dir would open more than a toolchain.
func (b *builder) tooBroad(dir string) bool {
	dir = fspath.Resolve(dir)
	return fspath.AboveAny(dir, b.homes) || fspath.Within(b.checkout, dir) || slices.Contains(b.shared(), dir)
}

// findSharedDirs lists sharedDirs in each of the homes.
func findSharedDirs(homes []string) (dirs []string) {
	for _, name := range sharedDirs {
		// Links are followed in $HOME alone: inside a safe test, the account's home may not be looked at.
		addNew(&dirs, fspath.Resolve(filepath.Join(fspath.Home(), name)))
		for _, home := range homes {
			addNew(&dirs, filepath.Join(home, name))
		}
	}
	return dirs
}

// grant makes the install of program readable, except for its credentials.
func (b *builder) grant(program string) {
	t, top := b.current, prefix(program)
	for _, name := range t.hidden {
		b.hideCredentials(filepath.Join(top, name))
	}
	var parts []string
	for _, pattern := range t.parts {
		// Unlike filepath.Glob, this does not treat a * or [ in top as a wildcard.
		matches, _ := fs.Glob(os.DirFS(top), pattern)
		for _, match := range matches {
			parts = append(parts, filepath.Join(top, match))
		}
	}
	if len(parts) > 0 && !b.tooBroad(top) {
		parts = []string{top}
	}
	b.allowRead(parts...)
	b.allowRead(program)
	for _, name := range t.programs {
		if sibling := filepath.Join(filepath.Dir(program), name); fspath.Exists(sibling) {
			b.allowRead(sibling)
		}
	}
}

// allowRead grants the paths that are neither too broad nor readable already.
func (b *builder) allowRead(paths ...string) {
	for _, path := range paths {
		route := fspath.Follow(path)
		open := func(p string) bool {
			return fspath.WithinAny(p, b.Read) || fspath.WithinAny(p, syspaths.Trees) && !fspath.WithinAny(p, b.homes)
		}
		if filepath.IsAbs(path) && !b.tooBroad(path) && (!open(path) || !open(route.Path)) {
			addNew(&b.Read, path)
		}
	}
}
