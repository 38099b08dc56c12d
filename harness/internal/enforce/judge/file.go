package judge

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

// Use is what a call does to a file, which decides how it could fail by itself.
type Use int

// The uses.
const (
	Alter        Use = iota // change its mode, owner or times
	Share                   // make a hard link to it
	Look                    // stat, access, readlink and the like
	Read                    // open it to read
	Rewrite                 // write a file that must exist
	Write                   // write it, and create it if it is missing
	Create                  // create a file that must not exist
	ReadOrCreate            // read it, and create it if it is missing, as for a lock file
	MakeDir
	Remove
	Replace
	Nameless // make a file that has no name, in this directory
)

// OpenFlags are the arguments of a call that opens a file, exactly as the caller passed them. Their methods are the
// only code that interprets them.
type OpenFlags struct {
	// Flags are the flags of open on Unix, and those of CreateFile on Windows.
	Flags uint32
	// Access and Disposition are the other arguments of CreateFile. They are zero on Unix.
	Access, Disposition uint32
}

// A File is a file that a call names. Its Path is empty for a pipe, a socket or the like.
type File struct {
	fspath.Route
	Use Use
	// Truncates is set if the call opens the file and empties it.
	Truncates bool
}

// Files judges a call that uses one or two files. opening is set if the call opens the file.
func (c *Call) Files(opening bool, files ...File) syscall.Errno {
	for i, f := range files {
		if f.Use == ReadOrCreate {
			files[i].Use = Write
			if fspath.Exists(f.Path) {
				files[i].Use = Read
			}
		}
	}
	// If one path fails the call, nothing would have happened to the other.
	fails := func() (errno syscall.Errno) {
		for i := 0; i < len(files) && errno == 0; i++ {
			errno = WouldFail(files[i].Path, files[i].Use)
		}
		return errno
	}
	var refusal syscall.Errno
	for _, f := range files {
		if errno := c.file(f, opening, fails); refusal == 0 {
			refusal = errno
		}
	}
	if refusal == 0 && len(files) == 2 && c.temporary != "" && c.temporary == files[1].Path {
		return c.keepIfOlder(files[0].Path, files[1].Path)
	}
	return refusal
}

func (c *Call) file(f File, opening bool, fails func() syscall.Errno) syscall.Errno {
	p, u := f.Route, f.Use
	if p.Path == "" || opening && c.reopensStdio(p) {
		return 0
	}
	if u == Read && c.madeParent(p.Path) {
		return 0 // mkdir -p opens each directory that it makes
	}
	if u == Share && p.Path == c.policy.Self && (!c.policy.EnforcesStandard() || c.policy.Learn) {
		return syscall.EXDEV // a test that installs its own binary, as testscript does, then copies it
	}
	a := decision.FileAccess{Op: guard.Write, Path: p.Path, Via: p.Via, Open: opening, Mkdir: u == MakeDir}
	a.Link, a.Removes = u == Share, u == Remove
	a.Overwrites = f.Truncates || u == Replace || u == Rewrite && !opening
	switch u {
	case Look:
		a.Op = guard.Stat
	case Read:
		a.Op = guard.Read
	}
	v := c.policy.File(a)
	looks := u == Look
	if looks && (v.Looked != "" || v.Reason != "" && v.Errno != 0) && c.makesDirectories() {
		// os.MkdirAll looks before it makes anything. Only this call names the directory that it wants.
		u, a.Op, a.Mkdir = MakeDir, guard.Write, true
		v = c.policy.File(a)
	}
	parentOfGrant := a.Mkdir && fspath.LeadsToAny(p.Path, c.policy.Grant.Write)
	if v.Reason != "" || v.Errno != 0 || parentOfGrant {
		a.Fails = fails()
		c.addExcuses(&a, u)
		v = c.policy.File(a)
		if v.Temporary && a.Fails == 0 {
			var taken bool
			if v.Errno, taken = c.noteTemporary(p.Path, u, a.Missing); taken {
				return c.file(f, opening, fails)
			}
		}
		if parentOfGrant && v.Errno == 0 && a.Fails == 0 {
			c.Lock()
			c.madeParents[p.Path] = true
		}
	}
	if c.optionalWrite(p.Path, u, v) {
		return v.Errno
	}
	if v.Looked != "" {
		c.noteLook(v.Looked)
	}
	if v.Errno == 0 {
		c.notePermitted(p.Path, u, v)
		if a.Op == guard.Write && fspath.WithinAny(p.Path, c.policy.PeerRoots) {
			c.usedPeers.Store(true)
		}
	}
	if v.Reason == "" && v.Looked == "" {
		c.noteUse(p.Path, u != Look)
		c.noteLinks(p, u != Look)
		v.External = v.External || c.passesOnlyWhileMissing(a, v)
	}
	if v.Reason == "" && !v.External && !v.Ignored {
		return v.Errno // without the lock
	} else if v.Reason == "" || v.Noted {
		return c.Conclude(v, guard.Violation{Op: a.Op, Target: p.Path})
	}
	c.Lock()
	if u == MakeDir && c.makesDirectories() {
		// When a directory is refused, os.MkdirAll tries each parent. Report only the first path.
		if slices.ContainsFunc(c.refusedDirs, func(dir string) bool { return fspath.Below(dir, p.Path) }) ||
			!looks && slices.Contains(c.refusedDirs, p.Path) {
			return v.Errno
		}
		c.refusedDirs = append(c.refusedDirs, p.Path)
	}
	tried := guard.Violation{Op: a.Op, Target: p.Path}
	if opening || u == MakeDir {
		tried.Fix.Allow.Write = []string{p.Path} // tells the advice that what the call makes is not a symlink
	}
	if opening && u == Create || u == MakeDir {
		tried.Fix.Ignore.Write = []string{p.Path} // tells the advice that the name may be a temporary one
	}
	if u == Read && v.Class == guard.Harmful {
		tried.Fix.Allow.Read = c.throughCheckout(p)
	}
	return c.Conclude(v, tried)
}

// makesDirectories reports whether the caller is in Go's os.MkdirAll.
func (c *Call) makesDirectories() bool {
	c.Lock()
	return c.mayReadStack() && c.Caller.InGoFunction("os.MkdirAll")
}

// throughCheckout returns the name that a file has in the checkout, if a symlink that the user put there leads to it.
func (c *Call) throughCheckout(p fspath.Route) []string {
	for _, link := range p.Via {
		if fspath.WithinAny(link, c.policy.Wider.Checkouts) && !c.hasCreated(link) {
			if target := fspath.Resolve(link); fspath.Within(p.Path, target) {
				return []string{link + p.Path[len(target):]}
			}
		}
	}
	return nil
}

// addExcuses adds the facts that can excuse a violation. Finding them costs system calls, so it is done only after a
// refusal.
func (c *Call) addExcuses(a *decision.FileAccess, u Use) {
	if info, err := os.Stat(a.Path); err == nil {
		a.IsDir, a.Executable = info.IsDir(), executable(info)
	}
	a.Missing = u == Nameless || missing(a.Path)
	a.Inside = ofTreeProcess(a.Path)
	a.ByGoTest = c.policy.Test && c.policy.Suite == "" && c.Caller.Executable() == c.policy.Self
	if a.Mkdir || a.IsDir || fspath.Below(a.Path, "/dev") { // no other verdict depends on the program
		a.Program = c.Caller.Executable()
	}
	if a.Op == guard.Write {
		c.Lock()
		if entry := shm.Entry(a.Path); c.hasCreated(a.Path) || entry != "" && c.ownsTemporary(entry) {
			a.Created = true
		} else if !a.Missing && a.Fails == 0 {
			a.Left = c.wasLeft(a.Path)
		}
	}
}

// notePermitted records the creation of a file in the checkout or in the scratch home.
func (c *Call) notePermitted(path string, u Use, v decision.Verdict) {
	if v.Creates || v.Own && u != Remove {
		c.Lock()
		c.created.add(path, u == Replace)
	}
	if u != Write && u != Create && u != MakeDir && u != Replace {
		return
	}
	if v.Creates || fspath.Below(path, c.policy.ScratchHome) && !fspath.WithinAny(path, c.policy.HomeCaches) {
		c.noteWritten(path)
	}
}

// madeParent reports whether the tree has created dir on the way to a directory that it may write.
func (c *Call) madeParent(dir string) bool {
	if !fspath.LeadsToAny(dir, c.policy.Grant.Write) {
		return false
	}
	c.Lock()
	return c.madeParents[dir]
}

// noteUse records a path for the test cache. A quiet refusal counts too, because the same call is a violation once
// the file exists.
func (c *Call) noteUse(path string, opened bool) {
	if fspath.CoveredByAny(path, c.policy.Watch) && !fspath.WithinAny(path, c.policy.Own) {
		c.used.add(path, opened)
	}
}

// noteLinks records, for an app's snapshot, the watched symlinks on a route, and where they lead.
func (c *Call) noteLinks(p fspath.Route, opened bool) {
	if c.policy.Test {
		return
	}
	for _, link := range p.Via {
		if fspath.CoveredByAny(link, c.policy.Watch) {
			c.used.add(link, false)
			c.used.add(p.Path, opened)
		}
	}
}

// NoteStartByApp records the start of a program, which is not judged. The program is recorded even if it is outside the
// watched directories.
func (c *Call) NoteStartByApp(p fspath.Route) {
	c.noteUse(p.Path, true)
	c.noteLinks(p, true)
	if CannotRun(p.Path) == 0 {
		c.used.add(p.Path, true)
		for _, link := range p.Via {
			if !ofProcess(link) {
				c.used.add(link, false)
			}
		}
	}
}

// reopensStdio reports whether a path such as /dev/stdout leads to the file to which the user has redirected a standard
// stream.
func (c *Call) reopensStdio(p fspath.Route) bool {
	return len(p.Via) > 0 && ofProcess(p.Via[len(p.Via)-1]) && slices.Contains(c.stdio, p.Path)
}

// missing reports whether path does not exist. It returns false if a parent is not a directory, or may not be searched.
func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, os.ErrNotExist)
}

// ErrnoOf returns the system's error number within err, or 0.
func ErrnoOf(err error) (errno syscall.Errno) {
	errors.As(err, &errno)
	return errno
}

// optionalWrite reports whether a violation is a write that a tool makes on its own and can do without.
// It stays refused, but is not reported.
func (c *Call) optionalWrite(path string, u Use, v decision.Verdict) bool {
	if v.Reason == "" || v.Errno == 0 {
		return false
	}
	return u == Create && c.refreshesGitIndex(path) ||
		c.policy.Test && u == MakeDir && v.Reason == guard.ReasonOutside && c.inGoTelemetry()
}

// inGoTelemetry reports whether a Go tool is making the directory of its counters. It does so if a test has cleared its
// environment and set HOME to a missing directory, as testscript does.
func (c *Call) inGoTelemetry() bool {
	if c.Caller.Executable() == c.policy.Self {
		return false
	}
	c.Lock()
	return c.Caller.InGoPackages("cmd/vendor/golang.org/x/telemetry")
}

// refreshesGitIndex reports whether a git query is locking the checkout's index to refresh it.
// GIT_OPTIONAL_LOCKS prevents that only for git status, and only if the test passes the variable on.
func (c *Call) refreshesGitIndex(path string) bool {
	if filepath.Base(path) != "index.lock" || !fspath.WithinAny(path, c.policy.Wider.GitDirs) ||
		filepath.Base(c.Caller.Executable()) != "git" {
		return false
	}
	args := c.Caller.Args()
	for i := 1; i < len(args); i++ {
		if args[i] == "-c" || args[i] == "-C" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return slices.Contains([]string{"status", "diff", "describe"}, args[i])
		}
	}
	return false
}

// passesOnlyWhileMissing reports whether a test has looked for a missing file or program whose use would be a
// violation. go does not notice when a file outside the module appears, so such a pass must not be cached.
func (c *Call) passesOnlyWhileMissing(a decision.FileAccess, v decision.Verdict) bool {
	p := c.policy
	switch {
	case len(p.Watch) == 0, !p.Test, v.Errno == 0 && (a.Op != guard.Stat || p.EnforcesStandard()):
		return false
	case fspath.WithinAny(a.Path, p.Own), fspath.CoveredByAny(a.Path, p.Watch):
		return false
	case v.Errno != 0:
		return a.Fails == syscall.ENOENT
	}
	a.Op = guard.Read
	refused := p.File(a).Reason != "" || slices.Contains(p.Path, filepath.Dir(a.Path))
	return refused && missing(a.Path)
}
