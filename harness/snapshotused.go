package harness

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/snapshot"
	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
)

// maxUsedFiles is below the number at which the guard stops recording.
const maxUsedFiles = 60_000

// usedFiles gathers what the guard sees commands use while a snapshot is made. The key has only the files that the
// commands name, and so lacks a Makefile or an imported module.
type usedFiles struct {
	began time.Time
	mu    sync.Mutex
	// opened is as command.Result.Touched.
	opened map[string]bool
}

// watchCommands records the commands that some apps start, until stop is called. A layer below may do the same for its
// apps meanwhile.
func watchCommands(apps []*instance) (u *usedFiles, stop func()) {
	u = &usedFiles{began: time.Now(), opened: map[string]bool{}}
	before := make([]*usedFiles, len(apps))
	for i, a := range apps {
		before[i], a.launcher.used = a.launcher.used, u
	}
	return u, func() {
		for i, a := range apps {
			a.launcher.used = before[i]
		}
	}
}

// watch asks the guard to record what a command uses.
func (u *usedFiles) watch(cmd *command.Cmd) {
	if u != nil {
		policy := *cmd.Policy
		policy.Watch = []string{string(filepath.Separator)}
		cmd.Policy = &policy
	}
}

func (u *usedFiles) add(result command.Result) {
	if u == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for path, opened := range result.Touched {
		u.opened[path] = u.opened[path] || opened
	}
}

// describe returns what the layer's data depends on, or else why that cannot be known.
func (u *usedFiles) describe(l *layer) (all []snapshot.Used, whyNot string) {
	if len(u.opened) > maxUsedFiles {
		return nil, "its commands use too many files to check them at each start"
	}
	places := l.places()
	for _, below := range l.below {
		all = append(all, below.image.Used()...)
	}
	for _, path := range slices.Sorted(maps.Keys(u.opened)) {
		opened := u.opened[path]
		if !places.isInput(path, opened) {
			continue
		}
		writable := fspath.CoveredByAny(path, places.writable)
		used, changed := snapshot.ReadUsed(path, opened, u.began)
		switch {
		case changed && !writable:
			return nil, path + " changed during the start"
		case opened && !writable && fspath.Within(path, places.checkout) && snapshot.MayHaveVanished(path, u.began):
			return nil, filepath.Dir(path) + " changed during the start"
		case !changed, fspath.IsDir(path): // a file is the commands' own output, but its directory may get more inputs
			all = append(all, used)
		}
	}
	return all, ""
}

// places sorts the paths that a layer's commands have used.
type places struct {
	// projects are the checkouts, the homes and what allow.read names. They count even in a directory of the system.
	projects []string
	checkout string
	// roots are the stack's roots, and caches what the harness and the toolchains keep for themselves.
	roots, caches []string
	// writable are the patterns of what the user lets the commands write.
	writable []string
}

func (l *layer) places() places {
	p := places{projects: fspath.RealHomes(), checkout: l.owner.box.Checkout(), roots: l.owner.stack.roots()}
	for _, a := range l.apps {
		policy, homes := &a.box.Cell.Policy, slices.Concat(a.homes.paths(inShared), a.homes.paths(inGiven))
		p.projects = slices.Concat(p.projects, policy.Sources, policy.Allow.Read, homes)
		p.writable = slices.Concat(p.writable, policy.Allow.Write, policy.Allow.Create, homes)
		p.caches = slices.Concat(p.caches, policy.Grant.Write, policy.Own)
	}
	p.caches = slices.DeleteFunc(p.caches, func(dir string) bool { return fspath.CoveredByAny(dir, p.writable) })
	return p
}

// volatileDirs describe the running machine, and hold no file of the user's.
var volatileDirs = []string{"/proc", "/sys", "/dev"}

// isInput reports whether a snapshot depends on a path. Of the installed system, only programs and symlinks count.
func (p places) isInput(path string, opened bool) bool {
	switch {
	case fspath.WithinAny(path, p.roots), fspath.AboveAny(path, p.roots) && !fspath.Within(path, p.checkout):
		return false // every run makes new names above the roots
	case fspath.CoveredByAny(path, p.caches):
		return false
	case fspath.Within(path, p.checkout):
		return true
	case fspath.WithinAny(path, volatileDirs):
		return false
	case !syspaths.Readable(path), fspath.Within(path, "/usr/src"), fspath.CoveredByAny(path, p.projects):
		return true
	}
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	return info.Mode().Type() == fs.ModeSymlink || opened && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// forgetOutdated makes the layer, and those below it, give up a snapshot that is out of date or damaged.
func (l *layer) forgetOutdated() {
	if l.image != nil && l.image.IsCurrent() {
		return // it has the files and the expiry of those below it too
	}
	l.forget()
	for _, below := range l.below {
		below.forgetOutdated()
	}
}
