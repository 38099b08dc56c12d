package seccomp

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/shm"
)

// use is what a call does to a file, which decides how it could fail by itself.
type use int

const (
	alter        use = iota // its mode, owner or times
	share                   // give it another name
	look                    // stat and its kin
	read                    // open it to read
	rewrite                 // write what exists
	write                   // write it, made if need be
	create                  // make what must not exist
	readOrCreate            // open it to read, made if need be, as for a lock file
	makeDir
	remove
	replace
	nameless // make a file that has no name, in this folder
)

// changes handles a call that changes files without opening them.
func changes(operands ...operand) handler {
	return handler{parallel: true, judge: func(c *call) unix.Errno { return c.files(false, operands...) }}
}

// looks handles a call that reads a file's attributes.
func looks(o operand) handler {
	o.use = look
	return handler{group: trapLooks, parallel: true, judge: func(c *call) unix.Errno { return c.files(false, o) }}
}

// followsLinks handles a look by which a program can learn where a link leads. It is trapped under every policy.
func followsLinks(o operand) handler {
	h := looks(o)
	h.group = 0
	return h
}

// opens handles a call that opens a file, with its flags in the given argument.
func opens(o operand, flags int) handler {
	judge := func(c *call) unix.Errno { return c.open(o, c.int(flags)) }
	isFIFO := namesFIFO(o)
	canBlock := func(c *call) bool { return c.int(flags)&(unix.O_NONBLOCK|unix.O_RDWR|unix.O_PATH) == 0 && isFIFO(c) }
	return handler{parallel: true, judge: judge, canBlock: canBlock, usuallyBlocks: true}
}

func openHow(c *call) unix.Errno {
	var how [24]byte
	if err := c.mem.Read(c.args[2], how[:]); err != nil {
		return c.unreadable(err)
	}
	if native.Uint64(how[16:])&unix.RESOLVE_IN_ROOT != 0 {
		return unix.ENOSYS // links would lead elsewhere; callers are ready for a kernel without openat2
	}
	return c.open(at(0, 1), int(native.Uint32(how[:])))
}

func (c *call) open(o operand, flags int) unix.Errno {
	o.keepLink = flags&unix.O_NOFOLLOW != 0
	switch {
	case flags&unix.O_PATH != 0:
		o.use = look
	case flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
		o = o.as(create)
	case flags&(unix.O_CREAT|unix.O_ACCMODE|unix.O_TRUNC) == unix.O_CREAT:
		o.use = readOrCreate
	case flags&unix.O_CREAT != 0:
		o.use = write
	case flags&unix.O_TMPFILE == unix.O_TMPFILE:
		o.use = nameless
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		o.use = rewrite
	default:
		o.use = read
	}
	return c.files(true, o)
}

func (c *call) files(opening bool, operands ...operand) unix.Errno {
	var places [2]place
	for i, o := range operands {
		var err error
		if places[i], err = c.locate(o); err != nil {
			return c.unreadable(err)
		}
		if o.use == readOrCreate {
			operands[i].use = write
			if fspath.Exists(places[i].Path) {
				operands[i].use = read
			}
		}
	}
	// If one path fails the call, nothing would have happened to the other.
	fails := func() (errno unix.Errno) {
		for i := 0; i < len(operands) && errno == 0; i++ {
			errno = wouldFail(places[i].Path, operands[i].use)
		}
		return errno
	}
	var refusal unix.Errno
	for i, o := range operands {
		if errno := c.file(places[i], o.use, opening, fails); refusal == 0 {
			refusal = errno
		}
	}
	return refusal
}

func (c *call) file(p place, u use, opening bool, fails func() unix.Errno) unix.Errno {
	if p.Path == "" || p.held && u == look || opening && c.reopensStdio(p) {
		return 0
	}
	if u == read && c.madeParent(p.Path) {
		return 0 // mkdir -p opens each folder that it makes
	}
	if u == read && c.startupFile(p.Path) {
		return unix.ENOENT
	}
	if u == share && p.Path == c.policy.Self {
		return unix.EXDEV // a test that installs its own binary, as testscript does, then copies it
	}
	p.Route = c.withHomeLink(p.Route)
	a := guard.FileAccess{Op: guard.Write, Path: p.Path, Via: p.Via, Open: opening, Mkdir: u == makeDir}
	a.Link = u == share
	switch u {
	case look:
		a.Op = guard.Stat
	case read:
		a.Op = guard.Read
	}
	v := c.policy.File(a)
	var deepLink string
	if u == read && v.Errno == 0 {
		if deepLink = c.deepLinks.leadingTo(p.Path, c.policy); deepLink != "" {
			a.Via = append([]string{deepLink}, a.Via...)
			v = c.policy.File(a)
		}
	}
	parentOfGrant := a.Mkdir && fspath.LeadsToAny(p.Path, c.policy.Grant.Write)
	if v.Reason != "" || v.Errno != 0 || parentOfGrant {
		a.Fails = fails()
		c.addExcuses(&a, u)
		v = c.policy.File(a)
		if v.Errno == 0 && a.Op == guard.Write && a.Fails == 0 && !parentOfGrant {
			v.Errno = c.noteSharedMemory(p.Path, u, a.Missing)
		}
		if parentOfGrant && v.Errno == 0 && a.Fails == 0 {
			c.lock()
			c.madeParents[p.Path] = true
		}
	}
	if c.optionalWrite(p.Path, u, v) {
		return v.Errno
	}
	if v.Errno == 0 && u == look && !c.policy.Test {
		c.noteHomeLinks(p.Route)
	}
	if v.Errno == 0 {
		c.notePermitted(p.Path, u, v)
	}
	if v.Reason == "" {
		c.noteUse(p.Path, u != look)
		v.External = v.External || c.passesOnlyWhileMissing(a, v)
	}
	if v.Reason == "" && !v.External && !v.Ignored {
		return v.Errno // without the lock
	} else if v.Reason == "" || v.Noted {
		return c.conclude(v, guard.Violation{Op: a.Op, Target: p.Path})
	}
	c.lock()
	if (u == look || u == makeDir) && c.mayReadStack() && c.blame.InGoFunction(c.tid, "os.MkdirAll") {
		// When a folder is refused, os.MkdirAll tries each parent. Report only the first path, and as a write.
		if slices.ContainsFunc(c.refusedDirs, func(dir string) bool { return fspath.Below(dir, p.Path) }) ||
			u == makeDir && slices.Contains(c.refusedDirs, p.Path) {
			return v.Errno
		}
		a.Op, c.refusedDirs = guard.Write, append(c.refusedDirs, p.Path)
	}
	if deepLink != "" {
		v.Detail = deepLink + ", a link in the real home, leads there."
	}
	tried := guard.Violation{Op: a.Op, Target: p.Path}
	if opening || u == makeDir {
		tried.Fix.Allow.Write = []string{p.Path} // tells the advice that what the call makes is not a link
	}
	return c.conclude(v, tried)
}

// addExcuses adds the facts that can excuse a violation. They cost system calls, so most calls go without.
func (c *call) addExcuses(a *guard.FileAccess, u use) {
	var st unix.Stat_t
	if unix.Stat(a.Path, &st) == nil {
		a.IsDir = st.Mode&unix.S_IFMT == unix.S_IFDIR
		a.Executable = !a.IsDir && st.Mode&0o111 != 0
	}
	a.Missing = u == nameless || errors.Is(unix.Lstat(a.Path, &st), unix.ENOENT)
	owner := procOwner(a.Path)
	a.Inside = owner != 0 && inTree(owner)
	a.ByGoTest = c.policy.Test && c.policy.Suite == "" && c.executable() == c.policy.Self
	if fspath.Below(a.Path, "/dev") { // the only files that are probed
		a.Program = filepath.Base(c.executable())
	}
	if a.Op == guard.Write {
		c.lock()
		name := shm.Name(a.Path)
		a.Created = c.created.holds(a.Path) || name != "" && c.ownsSharedMemory(name)
	}
}

// notePermitted records the creation of a file in the checkout or in the scratch home.
func (c *call) notePermitted(path string, u use, v guard.Verdict) {
	if u != write && u != create && u != makeDir && u != replace {
		return
	}
	if v.Creates {
		c.lock()
		c.created.add(path)
	}
	if v.Creates || fspath.Below(path, c.policy.ScratchHome) && !fspath.WithinAny(path, c.policy.HomeCaches) {
		c.noteWritten(path)
	}
}

// madeParent reports whether the tree has created dir on the way to a folder that it may write.
func (c *call) madeParent(dir string) bool {
	if !fspath.LeadsToAny(dir, c.policy.Grant.Write) {
		return false
	}
	c.lock()
	return c.madeParents[dir]
}

// noteUse records a path for the test cache. A quiet refusal counts too, because the same call is a violation once
// the file exists.
func (c *call) noteUse(path string, opened bool) {
	if fspath.CoveredByAny(path, c.policy.Watch) && !fspath.WithinAny(path, c.policy.Own) {
		c.used.add(path, opened)
	}
}

// reopensStdio recognises /dev/stdout and its kin, wherever the user sent them.
func (c *call) reopensStdio(p place) bool {
	return len(p.Via) > 0 && procOwner(p.Via[len(p.Via)-1]) != 0 && slices.Contains(c.stdio, p.Path)
}

// startupFile keeps profiles and rc files from a bash that was started by its
// path, and so without the options that skip them.
func (c *call) startupFile(path string) bool {
	if len(c.policy.Programs) == 0 || c.policy.EnforcesStandard() {
		return false
	}
	dir, name := filepath.Split(path)
	switch name {
	case "profile", "bash.bashrc", "bashrc", "bash.bash_logout":
		if dir != "/etc/" {
			return false
		}
	case ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout":
		if !slices.Contains(c.policy.Env, "HOME="+strings.TrimSuffix(dir, "/")) {
			return false
		}
	default:
		return false
	}
	return filepath.Base(c.executable()) == "bash"
}

// wouldFail is the error that a use of a path gives without the guard, or 0 if it may work.
func wouldFail(path string, u use) unix.Errno {
	if path == "" {
		return 0
	}
	var st unix.Stat_t
	missing := errnoOf(unix.Lstat(path, &st))
	inParent := func() unix.Errno { return errnoOf(unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK)) }
	switch {
	case missing == unix.ENOENT && (u == write || u == create || u == makeDir || u == replace):
		return cmp.Or(takesNoFiles(filepath.Dir(path)), inParent())
	case missing != 0:
		return missing
	case u == create, u == makeDir:
		return unix.EEXIST
	case u == remove, u == replace:
		return inParent()
	case u == nameless:
		return errnoOf(unix.Access(path, unix.W_OK))
	case u == read:
		return errnoOf(unix.Access(path, unix.R_OK))
	case (u == write || u == rewrite) && st.Mode&unix.S_IFMT == unix.S_IFDIR:
		return unix.EISDIR
	case u == write, u == rewrite:
		return errnoOf(unix.Access(path, unix.W_OK))
	case (u == alter || u == share) && int(st.Uid) != unix.Geteuid() && unix.Geteuid() != 0 &&
		unix.Access(path, unix.W_OK) != nil:
		return unix.EPERM
	}
	return 0
}

// takesNoFiles knows where even root can make nothing, which is why tests try it there.
func takesNoFiles(dir string) unix.Errno {
	var fs unix.Statfs_t
	switch err := unix.Statfs(dir, &fs); {
	case err == nil && fs.Type == unix.PROC_SUPER_MAGIC:
		return unix.ENOENT
	case err == nil && fs.Type == unix.SYSFS_MAGIC:
		return unix.EACCES
	}
	return 0
}

func errnoOf(err error) (errno unix.Errno) {
	errors.As(err, &errno)
	return errno
}
