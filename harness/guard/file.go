package guard

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
)

// FileAccess holds the facts of one path in one call. It is not for users.
type FileAccess struct {
	// Op is Read, Write or Stat.
	Op Op
	// Path is where the call leads, and Via the links that it follows.
	Path string
	Via  []string
	// Open is set for a call that opens the file, Mkdir for one that makes a folder.
	Open, Mkdir bool
	// Inside is set for the /proc folder of a process in the tree.
	Inside bool

	// Fails is the error that the call would give without the guard, and IsDir
	// whether Path is a folder. They can only excuse a violation, so a caller
	// may leave them out at first, and ask again with them if it gets one.
	Fails syscall.Errno
	IsDir bool
}

// File judges access to a file.
func (p *Policy) File(a FileAccess) Verdict {
	switch {
	case p.covers(p.Own, a.Path), p.covers(p.Grant.Write, a.Path):
		return Verdict{}
	case a.Op != Write && (p.hidden(a.Path) || slices.ContainsFunc(a.Via, p.hidden)):
		return quiet(syscall.ENOENT)
	case a.Op != Write && p.readable(a.Path):
		return Verdict{}
	}
	home := p.reachesHome(a)
	if p.ordinary(a, home) {
		return Verdict{}
	}
	switch {
	case p.ignoredFile(a):
		return quiet(syscall.EACCES)
	case a.Fails != 0 && !home:
		return quiet(a.Fails)
	case a.Mkdir && a.Fails == syscall.EEXIST && (p.above(a.Path) || p.readable(a.Path)):
		return quiet(a.Fails) // mkdir -p tries to create every parent, even one that exists
	case (a.Mkdir || a.Op == Stat) && fspath.AboveAny(a.Path, p.Ignore.Write):
		return quiet(syscall.EACCES) // when an ignored folder is refused, mkdir -p tries its parents
	case p.covers(p.Sources, a.Path):
		return violation(ReasonSource)
	case home:
		return violation(ReasonHome)
	}
	return violation(ReasonOutside)
}

// ordinary reports whether access outside every root is permitted all the same.
func (p *Policy) ordinary(a FileAccess, home bool) bool {
	switch a.Op {
	case Stat:
		return !p.Test || !home || p.above(a.Path) || p.alongPath(a)
	case Write:
		if a.Mkdir && a.Fails != syscall.EEXIST && fspath.AboveAny(a.Path, p.Grant.Write) {
			return true // the missing parents of an allowed folder
		}
		return !home && (a.Inside || a.Open && syspaths.Device(a.Path) || syspaths.SharedMemory(a.Path, p.Test))
	}
	if a.IsDir && (p.ListAbove && fspath.AboveAny(a.Path, p.Sources) || p.aboveOwn(a.Path, home)) {
		return true
	}
	if home {
		return false
	}
	if !p.Test || a.Inside {
		return true
	}
	return syspaths.Readable(a.Path) || slices.ContainsFunc(a.Via, syspaths.Setting) ||
		a.IsDir && slices.Contains(p.Path, a.Path)
}

// aboveOwn reports whether dir is above the scratch root: os.RemoveAll opens those.
func (p *Policy) aboveOwn(dir string, home bool) bool {
	return fspath.AboveAny(dir, p.Own) && (!home || !slices.Contains(p.Homes, dir))
}

func (p *Policy) hidden(path string) bool { return fspath.WithinAny(path, p.Hidden) }

func (p *Policy) readable(path string) bool {
	return p.covers(p.Sources, path) || p.covers(p.Grant.Read, path)
}

// covers reports whether a root holds path. A root above a home does not open that home.
func (p *Policy) covers(roots []string, path string) bool {
	for _, root := range roots {
		if fspath.Within(path, root) && !slices.ContainsFunc(p.Homes, func(home string) bool {
			return fspath.Within(path, home) && fspath.Below(home, root)
		}) {
			return true
		}
	}
	return false
}

// reachesHome also counts a link in the home that leads out of it, as dotfile managers make.
func (p *Policy) reachesHome(a FileAccess) bool {
	return fspath.WithinAny(a.Path, p.Homes) || slices.ContainsFunc(a.Via, func(link string) bool {
		return fspath.WithinAny(link, p.Homes) && !p.covers(p.Own, link) && !p.readable(link) &&
			!p.covers(p.Grant.Write, link) && !slices.Contains(p.Ways, link) && !p.onPath(link)
	})
}

// above reports whether dir lies on the way to something that the tree may use.
// The home itself counts, so that a run does not depend on where the checkout is.
func (p *Policy) above(dir string) bool {
	for _, roots := range [][]string{p.Homes, p.Own, p.Sources, p.Grant.Read, p.Grant.Write, p.Ways, p.Path} {
		if fspath.AboveAny(dir, roots) {
			return true
		}
	}
	return false
}

// alongPath reports whether the access is part of a search for a program on PATH.
func (p *Policy) alongPath(a FileAccess) bool {
	return p.onPath(a.Path) || slices.ContainsFunc(a.Via, p.onPath)
}

func (p *Policy) onPath(path string) bool { return slices.Contains(p.Path, filepath.Dir(path)) }

func (p *Policy) ignoredFile(a FileAccess) bool {
	if fspath.WithinAny(a.Path, p.Ignore.Write) {
		return true
	}
	if a.Op != Write {
		return fspath.WithinAny(a.Path, p.Ignore.Read)
	}
	// Python caches bytecode beside any source that it can read, and carries on if it cannot.
	cache := filepath.Base(a.Path) == "__pycache__" && a.Mkdir ||
		filepath.Base(filepath.Dir(a.Path)) == "__pycache__" && strings.Contains(filepath.Base(a.Path), ".pyc")
	return cache && (p.readable(a.Path) || !fspath.WithinAny(a.Path, p.Homes))
}
