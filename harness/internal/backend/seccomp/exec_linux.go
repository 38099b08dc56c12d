package seccomp

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/backend"
	"github.com/scratchkit/scratchkit/harness/internal/blame"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// exec returns the judge of a call that starts the program o, with its arguments in argument argv.
func exec(o operand, argv int) func(*call) unix.Errno {
	return func(c *call) unix.Errno {
		if !c.blame.Begun() {
			// The first call starts the guarded program itself.
			c.blame.Started(c.tid, blame.Process{Rule: guard.FromTests, Awaits: backend.EnvInterpreter(c.policy.Self)})
			return 0
		}
		p, err := c.locate(o)
		if err != nil {
			return c.unreadable(err)
		}
		if p.Path == "" && p.held {
			const name = "exec-of-a-nameless-file"
			return c.conclude(c.policy.ExecFromMemory(name), guard.Violation{Op: guard.Call, Target: name})
		} else if p.Path == "" {
			return unix.ENOENT
		}
		a := guard.ExecAccess{Path: p.Path, Via: p.Via, Fails: cannotRun(p.Path)}
		a.Resolve, a.Digest = c.argumentPath, fspath.Digest
		if a.Args, err = c.mem.Strings(c.args[argv]); err == nil {
			a.Env, err = c.mem.Strings(c.args[argv+1])
		}
		if err != nil {
			return c.unreadable(err)
		}
		return c.exec(a)
	}
}

func (c *call) exec(a guard.ExecAccess) unix.Errno {
	pid, p := proc.Leader(c.tid), c.policy
	caller, itself := c.blame.Process(pid)
	if itself && caller.Awaits != "" && len(a.Args) > 0 && a.Args[0] == caller.Awaits {
		// env is looking for the interpreter of a script that has been judged.
		if filepath.Dir(a.Path) == p.Shims {
			return unix.ENOENT
		}
		if a.Fails == 0 {
			caller.Awaits = ""
			c.blame.Started(pid, caller)
		}
		return a.Fails
	}
	if a.Fails != 0 && len(a.Via) > 0 && slices.Contains(p.Path, filepath.Dir(a.Via[0])) {
		return a.Fails // a dangling link on PATH
	}
	a.From = caller.Rule
	if p.Suite != "" && a.From == guard.FromTests && a.Path == fspath.Resolve(proc.Path(c.blame.Program(), "exe")) {
		a.Path = p.Self // a runner that is a script may start its interpreter
	}
	checksRules := p.Strictness != guard.Standard
	if checksRules && a.From == guard.FromTests && a.Fails == 0 && c.copyOfSelf(a.Path) {
		a.Path = p.Self
	}
	if checksRules && (a.Path != p.Self || a.From != guard.FromTests) {
		a.Created = c.created.holds(a.Path)
		a.Descriptors = c.inherited()
		a.OnPath = len(a.Args) > 0 && c.leadsAlongPath(a.Args[0], a.Path)
	}
	v := p.Exec(a)
	if a.Fails != 0 {
		c.noteUse(a.Path, false)
	}
	tried := guard.Violation{Op: guard.Exec, Target: a.Path, Args: a.Args}
	if v.Errno == 0 && a.Fails == 0 {
		child := blame.Process{Rule: caller.Rule, Origin: c.blame.Site(c.tid), Awaits: backend.EnvInterpreter(a.Path)}
		if v.Rule != "" {
			child.Rule = v.Rule
		}
		c.blame.Started(pid, child)
	}
	return c.conclude(v, tried)
}

// A fileVersion identifies a file and its contents: any change gives another value.
type fileVersion struct {
	device, inode uint64
	changed       unix.Timespec
}

// copyOfSelf recognises the test binary in the fixture root, where a test puts it to stand in for a program.
func (c *call) copyOfSelf(path string) bool {
	var file, original unix.Stat_t
	if !fspath.WithinAny(path, c.policy.Own) || unix.Stat(path, &file) != nil ||
		unix.Stat(c.policy.Self, &original) != nil || file.Size != original.Size {
		return false
	}
	v := fileVersion{uint64(file.Dev), file.Ino, file.Ctim} //nolint:unconvert // Dev is narrower on MIPS
	if !c.copies[v] {
		digest := fspath.Digest(path)
		c.copies[v] = digest != "" && digest == fspath.Digest(c.policy.Self)
	}
	return c.copies[v]
}

// cannotRun returns the error that starting a file gives without the guard, or 0.
func cannotRun(path string) unix.Errno {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return errnoOf(err)
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return unix.EACCES
	}
	return errnoOf(unix.Access(path, unix.X_OK))
}

func (c *call) argumentPath(arg string) string {
	route, _ := c.resolve(unix.AT_FDCWD, arg, true)
	return route.Path
}

// leadsAlongPath reports whether looking for a bare name on PATH finds path.
func (c *call) leadsAlongPath(name, path string) bool {
	if strings.Contains(name, "/") {
		return false
	}
	dirs := slices.DeleteFunc(slices.Clone(c.policy.Path), func(dir string) bool { return dir == c.policy.Shims })
	found, err := fspath.LookPath(name, strings.Join(dirs, ":"), "/")
	return err == nil && fspath.Resolve(found) == path
}

// inherited lists the descriptors past the standard three that survive an exec.
func (c *call) inherited() []int {
	fds, _ := proc.Numbers(proc.Path(c.tid, "fd"))
	return slices.DeleteFunc(fds, func(fd int) bool {
		if fd < 3 {
			return true
		}
		flags, err := strconv.ParseUint(proc.Field(c.tid, "fdinfo/"+strconv.Itoa(fd), "flags"), 8, 64)
		return err != nil || flags&unix.O_CLOEXEC != 0
	})
}
