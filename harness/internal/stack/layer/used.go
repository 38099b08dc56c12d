package layer

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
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

// record records the commands that some apps start, until stop is called. A layer below may do the same for its
// apps meanwhile.
func record(apps []*app.App) (u *usedFiles, stop func()) {
	u = &usedFiles{began: time.Now(), opened: map[string]bool{}}
	before := make([]app.Recorder, len(apps))
	for i, a := range apps {
		before[i] = a.SetRecorder(u)
	}
	return u, func() {
		for i, a := range apps {
			a.SetRecorder(before[i])
		}
	}
}

// Watch asks the guard to record what a command uses.
func (u *usedFiles) Watch(cmd *command.Cmd) {
	policy := *cmd.Policy
	policy.Watch = []string{string(filepath.Separator)}
	cmd.Policy = &policy
}

// Add takes what a command has used.
func (u *usedFiles) Add(result command.Result) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for path, opened := range result.Touched {
		u.opened[path] = u.opened[path] || opened
	}
}

// describe returns what the layer's data depends on, or else why that cannot be known.
func (u *usedFiles) describe(l *Layer) (all []snapshot.Used, whyNot string) {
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

func (l *Layer) places() places {
	p := places{projects: fspath.RealHomes(), checkout: l.Owner.Box.Checkout(), roots: l.roots()}
	for _, a := range l.Apps {
		policy, homes := &a.Box.Cell.Policy, a.OutsideHomes()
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
