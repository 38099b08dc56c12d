package decision

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// FileAccess holds the facts of one path in one call.
type FileAccess struct {
	// Op is Read, Write or Stat.
	Op Op
	// Path is the resolved path, and Via lists the symlinks that were followed to reach it.
	Path string
	Via  []string
	// Open is set for a call that opens the file, Mkdir for one that makes a directory.
	Open, Mkdir bool
	// Inside is set for the /proc directory of a process in the tree.
	Inside bool

	// Link is set for the existing file to which a call makes a hard link.
	Link bool
	// Removes is set for the file that a call deletes or moves away.
	Removes bool
	// Overwrites is set if the call truncates the file, or moves another file over it.
	Overwrites bool

	// The remaining fields can only excuse a violation. A caller may therefore leave them out at first, and fill them
	// in and ask again if the verdict is a violation.

	// Fails is the error that the call would give without the guard.
	Fails syscall.Errno
	// IsDir and Executable describe what is at Path. Missing is set if nothing is, or the call makes a nameless file.
	IsDir, Executable, Missing bool
	// Created is set if this run has created Path, or a directory above it.
	Created bool
	// Left is set if an earlier run left Path in the checkout, and nobody has changed it or anything below it.
	Left bool
	// ByGoTest is set if the caller is a Go test binary. Tools search the directories above the checkout on their own,
	// but a test does not.
	ByGoTest bool
	// Program is the path of the caller's executable.
	Program string
}

// File judges access to a file.
func (p *Policy) File(a FileAccess) Verdict {
	v := p.decide(func(standard bool) Verdict { return p.file(a, standard) })
	if p.Learn && v.Class == Harmful && a.Op != Write && a.Fails == syscall.ENOENT {
		v.Errno = a.Fails // the advised `ignore` will give this error, so the run goes on as it would then
	}
	return v
}

func (p *Policy) file(a FileAccess, standard bool) Verdict {
	if p.covers(p.Own, a.Path) {
		return Verdict{}
	}
	if (a.Removes || a.Overwrites && !a.Missing) && fspath.WithinAny(a.Path, p.AddOnly) {
		// go trims its cache on its own, and goes on after this error. It writes an existing entry again only in place,
		// without O_TRUNC, because another go command may be reading it.
		return quiet(syscall.EACCES)
	}
	link := p.homeLink(a, standard)
	if link != "" {
		p = p.forHomeLink()
	}
	if p.covers(p.Grant.Write, a.Path) {
		return Verdict{}
	}
	inCheckout := p.covers(p.Wider.Checkouts, a.Path) || p.covers(p.Wider.GitDirs, a.Path)
	ofProject := inCheckout || p.covers(p.Sources, a.Path)
	if link != "" && (ofProject && !p.covers(p.Grant.Read, a.Path) || p.looksOutOfHome(a)) {
		return p.throughHome(a, link, standard)
	}
	if a.Op != Write {
		hidden := p.hidden(a.Path) || slices.ContainsFunc(a.Via, p.hidden)
		switch {
		case standard && inCheckout:
			return Verdict{}
		case hidden && inCheckout && p.Learn && a.Fails == 0:
			return violation(ReasonSource) // so that the strict run gets to see it too
		case hidden:
			return quiet(syscall.ENOENT)
		case p.readable(a.Path), p.listable(a, p.Grant.List):
			return Verdict{}
		}
	}
	for _, t := range p.Wider.Toolchains {
		if standard && a.Op != Write && !a.ByGoTest && fspath.WithinAny(a.Path, t.Hidden) {
			return Verdict{Errno: syscall.ENOENT, Toolchain: t.Name}
		}
	}
	if name := p.toolchainFor(a); standard && name != "" {
		return Verdict{Toolchain: name}
	}
	// The project's own files get the same verdict wherever the checkout lies.
	home := !ofProject && (link != "" || fspath.WithinAny(a.Path, p.Homes))
	if p.ordinary(a, home, standard) {
		return Verdict{Temporary: a.Op == Write && p.ownSharedMemory(a)}
	}
	if refusal, isProbe := p.excuseFile(a, standard); isProbe {
		return refusal
	}
	mayCreate := p.covers(p.Grant.Create, a.Path) || standard && p.covers(p.Wider.Checkouts, a.Path)
	harmless := p.excusesHarmless(standard)
	switch {
	case harmless && home && a.Op == Stat && fspath.WithinAny(a.Path, p.Homes):
		return readsAsMissing(a.Path)
	case harmless && home && a.Op == Stat:
		return readsAsMissing(link)
	case p.Strictness == Standard && a.Op == Read && syspaths.Secret(a.Path):
		return quiet(syscall.EACCES) // ps tries every process, and expects this error for those of other users
	case p.ignoredFile(a) && a.Op != Write && a.Fails == syscall.ENOENT:
		return quiet(a.Fails) // code that looks for an optional file often accepts only this error
	case p.ignoredFile(a):
		return p.refuseIgnored(a)
	case mayCreate && a.Op == Write && (a.Created || a.Missing && !p.inGitDir(a.Path)):
		return Verdict{Creates: !a.Created && a.Fails == 0, Own: a.Fails == 0, External: true}
	case harmless && inCheckout && a.Op == Write && (a.Left || a.Created):
		return Verdict{Creates: !a.Created, Own: true, External: true}
	case harmless && !home && !ofProject && a.Op == Write && p.ownTemporary(a):
		return Verdict{Temporary: true}
	case standard && a.Link && a.Path == p.Self && p.Suite == "":
		return Verdict{} // go has built the test binary for this run
	case a.Fails != 0 && !home:
		return quiet(a.Fails)
	case a.Link && (mayCreate || standard && p.file(FileAccess{Op: Read, Path: a.Path}, true).Errno == 0):
		// A write through the new name would change the file. Programs that link are ready for this error, which they
		// get whenever the temporary directory is on another disk, and copy the file instead.
		return quiet(syscall.EXDEV)
	case a.Mkdir && a.Fails == syscall.EEXIST && (p.above(a.Path, standard) || p.readable(a.Path)):
		return quiet(a.Fails) // mkdir -p tries to create every parent, even one that exists
	case (a.Mkdir || a.Op == Stat) && fspath.LeadsToAny(a.Path, p.Ignore.Write):
		return quiet(syscall.EACCES) // when an ignored directory is refused, mkdir -p tries its parents
	case p.covers(p.Sources, a.Path), inCheckout && a.Op == Write:
		return violation(ReasonSource)
	case home && !fspath.WithinAny(a.Path, p.Homes):
		return linkViolation(link)
	case home:
		return violation(ReasonHome)
	}
	return violation(ReasonOutside)
}

func readsAsMissing(path string) Verdict { return Verdict{Errno: syscall.ENOENT, Looked: path} }

// ownTemporary reports whether a write goes to an entry of a temporary directory that is new, or is the run's own.
func (p *Policy) ownTemporary(a FileAccess) bool {
	dirs := p.Wider.Temporary
	nameless := a.Missing && fspath.Among(a.Path, dirs)
	return nameless || a.Missing && fspath.Among(filepath.Dir(a.Path), dirs) ||
		a.Created && fspath.WithinAny(a.Path, dirs)
}

// listable reports whether the access only lists, or looks at, one of the given directories.
func (p *Policy) listable(a FileAccess, dirs []string) bool {
	return a.Op != Write && (a.IsDir || a.Missing) && fspath.MatchedByAny(a.Path, dirs)
}

// inGitDir also knows the git directories of submodules and nested repositories.
func (p *Policy) inGitDir(path string) bool {
	return fspath.WithinAny(path, p.Wider.GitDirs) || strings.Contains(filepath.ToSlash(fspath.Key(path)), "/.git/")
}

// toolchainFor names the toolchain whose grant under Standard covers the access, or returns "".
func (p *Policy) toolchainFor(a FileAccess) string {
	for _, t := range p.Wider.Toolchains {
		if p.covers(t.Write, a.Path) || a.Op != Write && p.covers(t.Read, a.Path) {
			return t.Name
		}
	}
	return ""
}

// ordinary reports whether an access is permitted although no root or grant covers it, as for a system library.
func (p *Policy) ordinary(a FileAccess, home, standard bool) bool {
	switch a.Op {
	case Stat:
		return !home || p.above(a.Path, standard) || p.alongPath(a)
	case Write:
		if a.Mkdir && a.Fails != syscall.EEXIST && fspath.LeadsToAny(a.Path, p.Grant.Write) {
			return true // the missing parents of an allowed directory
		}
		return !home && (a.Inside || a.Open && syspaths.Device(a.Path) || p.ownSharedMemory(a))
	}
	mayList := p.excusesHarmless(standard) && fspath.AboveAny(a.Path, p.Wider.Checkouts) ||
		p.ListAbove && !a.ByGoTest && fspath.AboveAny(a.Path, p.Sources)
	if a.IsDir && (mayList && !p.ignoredFile(a) || p.aboveOwn(a.Path, home)) {
		return true
	}
	if home {
		// A program on PATH may be a script, which its interpreter must read.
		return standard && a.Executable && p.alongPath(a)
	}
	if !p.Test || a.Inside || standard && !syspaths.Secret(a.Path) {
		return true
	}
	return syspaths.Readable(a.Path) || slices.ContainsFunc(a.Via, syspaths.Setting) ||
		a.IsDir && fspath.Among(a.Path, p.Path)
}

// ownSharedMemory reports whether a write goes to shared memory that is new, or that this run has created.
func (p *Policy) ownSharedMemory(a FileAccess) bool {
	if a.Path == syspaths.Shm {
		return a.Missing && !p.Test // a file without a name
	}
	return syspaths.SharedMemory(a.Path, p.Test) && (a.Created || a.Missing && filepath.Dir(a.Path) == syspaths.Shm)
}

// aboveOwn reports whether dir is above the scratch root: os.RemoveAll opens those.
func (p *Policy) aboveOwn(dir string, home bool) bool {
	return fspath.AboveAny(dir, p.Own) && (!home || !fspath.Among(dir, p.Homes))
}

func (p *Policy) hidden(path string) bool { return fspath.WithinAny(path, p.Hidden) }

func (p *Policy) readable(path string) bool {
	return p.covers(p.Sources, path) || p.covers(p.Grant.Read, path) || p.covers(p.Grant.Create, path)
}

// covers reports whether one of the patterns matches path or a directory above it. Inside a real home, a pattern counts
// only if it names that home or something in it. A directory above the home does not count, and neither does a wildcard
// that happens to match the home.
func (p *Policy) covers(patterns []string, path string) bool {
	for _, pattern := range patterns {
		if _, ok := fspath.MatchedPart(path, pattern); ok && !slices.ContainsFunc(p.Homes, func(home string) bool {
			return fspath.Within(path, home) && !fspath.Within(pattern, home)
		}) {
			return true
		}
	}
	return false
}

// PrivateToHome reports whether a path is in the real home, and no root or grant covers it.
func (p *Policy) PrivateToHome(path string) bool {
	return fspath.WithinAny(path, p.Homes) && !p.covers(p.Own, path) && !p.readable(path) &&
		!p.covers(p.Grant.Write, path) && !p.covers(p.Wider.Checkouts, path) &&
		!fspath.Among(path, p.Symlinks) && !p.onPath(path)
}

// above reports whether dir is a parent directory of something that the tree may use. The home itself counts, so that a
// run does not depend on where the checkout is.
func (p *Policy) above(dir string, standard bool) bool {
	leadsTo := func(lists ...[]string) bool {
		return slices.ContainsFunc(lists, func(list []string) bool { return fspath.LeadsToAny(dir, list) })
	}
	return leadsTo(p.Homes, p.Own, p.Sources, p.Symlinks, p.IgnoredSymlinks, p.Path) ||
		leadsTo(p.Grant.Read, p.Grant.Write, p.Grant.List, p.Grant.Create) ||
		standard && leadsTo(p.Wider.Checkouts, p.Wider.GitDirs) ||
		standard && slices.ContainsFunc(p.Wider.Toolchains, func(t ToolchainGrant) bool {
			return leadsTo(t.Read, t.Write)
		})
}

// alongPath reports whether the access is part of a search for a program on PATH.
func (p *Policy) alongPath(a FileAccess) bool {
	return p.onPath(a.Path) || slices.ContainsFunc(a.Via, p.onPath)
}

func (p *Policy) onPath(path string) bool { return fspath.Among(filepath.Dir(path), p.Path) }

// refuseIgnored returns the verdict for an access that ignoredFile has matched.
func (p *Policy) refuseIgnored(a FileAccess) Verdict {
	listed := fspath.CoveredByAny(a.Path, slices.Concat(p.Ignore.Write, p.Ignore.Read, p.Ignore.Create)) ||
		p.listable(a, p.Ignore.List)
	v := Verdict{Errno: syscall.EACCES, Ignored: listed && !fspath.CoveredByAny(a.Path, p.ToolIgnore)}
	if a.Op == Stat {
		v.Errno = syscall.ENOENT // as under Standard
	}
	return v
}

func (p *Policy) ignoredFile(a FileAccess) bool {
	if fspath.CoveredByAny(a.Path, p.Ignore.Write) {
		return true
	}
	if a.Op != Write {
		return fspath.CoveredByAny(a.Path, p.Ignore.Read) || p.listable(a, p.Ignore.List)
	}
	// git locks a configuration file before it changes it, and the hardened global one is the null device.
	if a.Missing && (fspath.CoveredByAny(a.Path, p.Ignore.Create) || a.Path == "/dev/null.lock") {
		return true
	}
	if syspaths.FontCache(a.Path) {
		return true
	}
	// Python caches bytecode beside any source that it can read, and carries on if it cannot. In a directory that the
	// run has created, the writer is as likely a test that copies a package.
	cache := filepath.Base(a.Path) == "__pycache__" && a.Mkdir ||
		filepath.Base(filepath.Dir(a.Path)) == "__pycache__" && strings.Contains(filepath.Base(a.Path), ".pyc")
	return cache && !a.Created && (p.readable(a.Path) || p.covers(p.Wider.Checkouts, a.Path) ||
		p.toolchainFor(FileAccess{Op: Read, Path: a.Path}) != "" || !fspath.WithinAny(a.Path, p.Homes))
}

// A symlink in the real home counts as the home wherever it leads, because whether it is there depends on the
// developer.

// homeLink returns a symlink in the home that the access follows, as dotfile managers make them, or "".
func (p *Policy) homeLink(a FileAccess, standard bool) string {
	for _, link := range a.Via {
		if p.PrivateToHome(link) && (!standard || p.toolchainFor(FileAccess{Op: Read, Path: link}) == "") {
			return link
		}
	}
	return ""
}

// forHomeLink returns the policy for an access that follows a symlink in the home. That policy lacks the entries of
// `allow` that name nothing in the real home, because advice suggests such entries and they must not open the home.
func (p *Policy) forHomeLink() *Policy {
	without := func(granted, allowed []string) []string {
		granted = slices.Clone(granted)
		for _, entry := range allowed {
			// Only one is removed, since a toolchain may have the same entry.
			if i := slices.Index(granted, entry); i >= 0 && !p.inHomeApartFromCheckout(entry) {
				granted = slices.Delete(granted, i, i+1)
			}
		}
		return granted
	}
	q := *p
	q.Grant.Read, q.Grant.Write = without(p.Grant.Read, p.Allow.Read), without(p.Grant.Write, p.Allow.Write)
	q.Grant.List, q.Grant.Create = without(p.Grant.List, p.Allow.List), without(p.Grant.Create, p.Allow.Create)
	return &q
}

func (p *Policy) inHomeApartFromCheckout(path string) bool {
	return fspath.WithinAny(path, p.Homes) && !p.covers(p.Wider.Checkouts, path) && !p.covers(p.Wider.GitDirs, path)
}

// looksOutOfHome reports whether a program follows a symlink in the home to a directory that it may stat only because
// the directory is a parent of something that it may use. After a chdir to that directory, the symlink would not show
// in any later path.
func (p *Policy) looksOutOfHome(a FileAccess) bool {
	if a.Op == Write || p.readable(a.Path) || p.toolchainFor(FileAccess{Op: Read, Path: a.Path}) != "" {
		return false
	}
	return fspath.AboveAny(a.Path, p.Sources) || p.above(a.Path, true) && !fspath.WithinAny(a.Path, p.Homes)
}

// throughHome judges an access that follows a symlink in the home, and that would otherwise be permitted or lie outside
// the home.
func (p *Policy) throughHome(a FileAccess, link string, standard bool) Verdict {
	switch {
	case a.Op == Stat && p.alongPath(a):
		return Verdict{}
	case a.Op == Stat && p.excusesHarmless(standard):
		return readsAsMissing(link)
	case p.ignoredFile(a):
		return p.refuseIgnored(a)
	}
	return linkViolation(link)
}

func linkViolation(link string) Verdict {
	v := violation(ReasonHome)
	v.Detail = "It was reached through " + QuoteWord(link) + ", a link in the real home. An allow must name that link."
	return v
}
