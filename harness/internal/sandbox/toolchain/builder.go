package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// builder gathers a Kit.
type builder struct {
	Kit
	req      Request
	homes    []string
	checkout string
	shared   func() []string
	// current is the toolchain being added.
	current *toolchain
	// unnamed is set for a toolchain that the spec does not name. surveying is set by Survey, and keeps the builder
	// from making a file or starting a process.
	unnamed, surveying bool
}

func newBuilder(req Request) *builder {
	req.Repo = fspath.Resolve(req.Repo)
	if req.Dir == "" {
		req.Dir = req.Repo
	}
	req.Dir = fspath.Resolve(fspath.Abs(req.Repo, req.Dir))
	homes := fspath.RealHomes()
	checkout := fspath.Checkout(req.Repo, homes)
	shared := sync.OnceValue(func() []string { return findSharedDirs(homes) })
	return &builder{Kit: Kit{Env: map[string]string{}}, req: req, homes: homes, checkout: checkout, shared: shared}
}

func (b *builder) add(ctx context.Context, t *toolchain) error {
	b.current = t
	maps.Copy(b.Env, t.env)
	b.hideAbove(t.project...)
	b.hideAbove(".tool-versions")
	in, err := b.find(ctx, t)
	if err != nil {
		return err
	}
	if in.program != "" {
		b.grant(in.program)
	} else if b.unnamed && (t.offPath == nil || !t.offPath(b)) {
		return errNotInstalled
	}
	if in.shimmed {
		if err := b.putOnPath(filepath.Dir(in.program)); err != nil {
			return err
		}
	}
	return t.setup(ctx, b, in)
}

// addNew appends the paths that are not in the list yet.
func addNew(list *[]string, paths ...string) {
	for _, path := range paths {
		if !slices.Contains(*list, path) {
			*list = append(*list, path)
		}
	}
}

// hideCredentials hides a file or directory inside an install.
func (b *builder) hideCredentials(path string) {
	addNew(&b.Hidden, path)
	addNew(&b.Credentials, path)
}

// hideAbove hides names in every directory above the checkout, so that a run does not depend on where the checkout is.
func (b *builder) hideAbove(names ...string) { b.hideUpTo("", names) }

// hideEnclosingProjects hides the project files of every toolchain in the checkouts that enclose this one. Otherwise a
// nested worktree would load the node_modules of the checkout around it, and its tests would pass on other code.
func (b *builder) hideEnclosingProjects() {
	top := b.checkout
	for dir := filepath.Dir(top); dir != filepath.Dir(dir) && !fspath.AboveAny(dir, b.homes); dir = filepath.Dir(dir) {
		if fspath.Exists(filepath.Join(dir, ".git")) {
			top = dir
		}
	}
	if top == b.checkout {
		return
	}
	for _, t := range known {
		b.hideUpTo(top, t.project)
	}
}

// hideUpTo hides names in the directories above the checkout, up to and including top. An empty top sets no limit.
func (b *builder) hideUpTo(top string, names []string) {
	// A linked work tree may lie inside the repository that it belongs to.
	link, _ := readStart(filepath.Join(b.checkout, ".git"))
	gitDir, linked := strings.CutPrefix(strings.TrimSpace(link), "gitdir: ")
	for dir := b.checkout; dir != top && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		for _, name := range names {
			path := filepath.Join(dir, name)
			own := linked && fspath.Within(fspath.Resolve(fspath.Abs(b.checkout, gitDir)), path)
			if !own && !fspath.Within(b.checkout, path) {
				addNew(&b.Hidden, path)
			}
		}
	}
}

// projectDirs lists the directories from Dir up to the checkout, then Repo.
func (b *builder) projectDirs() []string {
	dirs := []string{b.req.Dir}
	for dir := b.req.Dir; fspath.Below(dir, b.checkout); {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	addNew(&dirs, b.req.Repo)
	return dirs
}

// projectHas reports whether one of projectDirs holds a file.
func (b *builder) projectHas(name string) bool {
	has := func(dir string) bool { return fspath.Exists(filepath.Join(dir, name)) }
	return slices.ContainsFunc(b.projectDirs(), has)
}

// cacheDir makes a writable directory for build outputs. It outlives the run if the request has a Cache.
func (b *builder) cacheDir(name string) (string, error) {
	if b.req.Cache == "" {
		name = filepath.Join(".cache", name)
		return filepath.Join(b.req.Home, name), b.mkdirIn(b.req.Home, name, nil)
	}
	if err := os.MkdirAll(b.req.Cache, 0o755); err != nil {
		return "", fmt.Errorf("make the cache: %w", err)
	}
	dir := filepath.Join(b.req.Cache, name)
	addNew(&b.Write, dir)
	return dir, b.mkdirIn(b.req.Cache, name, nil)
}

// mkdirIn makes the directory dir below top, for the account, and calls fill if it is set. An earlier run may have left
// symlinks there, so no symlink that leads out of top is followed.
func (b *builder) mkdirIn(top, dir string, fill func(*os.Root) error) error {
	if b.surveying {
		return nil
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.MkdirAll(dir, 0o755)
	if account := b.req.Account; account != nil && os.Geteuid() == 0 {
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		for made := dir; made != "." && err == nil; made = filepath.Dir(made) {
			err = root.Lchown(made, uid, gid)
		}
	}
	if err == nil && fill != nil {
		err = fill(root)
	}
	if err != nil {
		return fmt.Errorf("prepare %s: %w", filepath.Join(top, dir), err)
	}
	return nil
}

// link makes name, below top, a symlink to target. Several runs may do so at once.
func (b *builder) link(top, name, target string) error {
	return b.mkdirIn(top, filepath.Dir(name), func(root *os.Root) error {
		if old, err := root.Readlink(name); err == nil && old != target {
			_ = root.Remove(name)
		}
		if err := root.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

// callerDir returns the directory that one of the caller's environment variables names. If the variable is not set, it
// returns inHome below the real home.
func callerDir(variable, inHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(fspath.Home(), inHome)
}

// sharedDirs are the directories of a home that hold more than one program's files.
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
		// Symlinks are followed in $HOME alone: inside a safe test, the account's home may not be looked at.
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
