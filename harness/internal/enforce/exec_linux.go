package enforce

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

func exec(o operand, argv int) func(*call) unix.Errno {
	return func(c *call) unix.Errno {
		if c.family.empty() {
			// The helper becomes the program.
			c.family.adopt(c.program, member{from: guard.FromTests, awaits: envInterpreter(c.policy.Self)})
			return 0
		}
		p, err := c.locate(o)
		if err != nil {
			return c.unreadable(err)
		}
		if p.Path == "" && p.held {
			return c.unjudged("exec-of-a-nameless-file")
		} else if p.Path == "" {
			return unix.ENOENT
		}
		a := guard.ExecAccess{Path: p.Path, Fails: cannotRun(p.Path), Resolve: c.argumentPath, Digest: fspath.Digest}
		if a.Args, err = c.mem.Strings(c.args[argv]); err == nil {
			a.Env, err = c.mem.Strings(c.args[argv+1])
		}
		if err != nil {
			return c.unreadable(err)
		}
		return c.exec(a, p.Via)
	}
}

func (c *call) exec(a guard.ExecAccess, via []string) unix.Errno {
	pid, p := proc.Leader(c.tid), c.policy
	caller, itself := c.family.of(pid, p)
	if itself && caller.awaits != "" && len(a.Args) > 0 && a.Args[0] == caller.awaits {
		// env is looking for the interpreter of a script that has been judged.
		if filepath.Dir(a.Path) == p.Shims {
			return unix.ENOENT
		}
		if a.Fails == 0 {
			caller.awaits = ""
			c.family.adopt(pid, caller)
		}
		return a.Fails
	}
	if a.Fails != 0 && len(via) > 0 && slices.Contains(p.Path, filepath.Dir(via[0])) {
		return a.Fails // a dangling link on PATH
	}
	if a.From = caller.from; p.Suite != "" && a.From == guard.FromTests && a.Path == fspath.Resolve(proc.Path(c.program, "exe")) {
		a.Path = p.Self // a runner that is a script may start its interpreter
	}
	if a.From == guard.FromTests && a.Fails == 0 && c.copyOfSelf(a.Path) {
		a.Path = p.Self
	}
	if a.Path != p.Self || a.From != guard.FromTests {
		a.Descriptors = c.inherited()
		a.OnPath = len(a.Args) > 0 && c.leadsAlongPath(a.Args[0], a.Path)
	}
	v := p.Exec(a)
	if a.Fails != 0 {
		c.watch(a.Path, false)
	}
	if v.Errno != 0 {
		return c.settle(v, guard.Violation{Op: guard.Exec, Target: a.Path, Args: a.Args})
	}
	if a.Fails == 0 {
		child := member{from: caller.from, origin: c.site(), awaits: envInterpreter(a.Path)}
		if v.Rule != "" {
			child.from = v.Rule
		}
		c.family.adopt(pid, child)
	}
	return c.settle(v, guard.Violation{})
}

// version tells a file from any other, and from itself after a change.
type version struct {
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
	v := version{uint64(file.Dev), file.Ino, file.Ctim} //nolint:unconvert // Dev is narrower on MIPS
	if !c.copies[v] {
		digest := fspath.Digest(path)
		c.copies[v] = digest != "" && digest == fspath.Digest(c.policy.Self)
	}
	return c.copies[v]
}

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

// shebang gives the words of a script's first line.
func shebang(path string) []string {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	var head [256]byte
	n, _ := f.Read(head[:])
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	if rest, ok := strings.CutPrefix(line, "#!"); ok {
		return strings.Fields(rest)
	}
	return nil
}

// envInterpreter gives NAME for a script that starts with #!/usr/bin/env NAME.
func envInterpreter(path string) string {
	words := shebang(path)
	if len(words) == 0 || filepath.Base(words[0]) != "env" {
		return ""
	}
	for _, word := range words[1:] {
		if !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}
