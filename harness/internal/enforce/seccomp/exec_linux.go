package seccomp

import (
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// runs handles a call that starts a program.
func runs(o operand, argv int) handler {
	return handler{group: trapExec, judge: exec(o, argv), file: o}
}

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
			return c.Conclude(c.policy.ExecFromMemory(name), guard.Violation{Op: guard.Call, Target: name})
		} else if p.Path == "" {
			return unix.ENOENT
		}
		a := decision.ExecAccess{Path: p.Path, Via: p.Via, Fails: judge.CannotRun(p.Path)}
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

func (c *call) exec(a decision.ExecAccess) unix.Errno {
	pid, p := proc.Leader(c.tid), c.policy
	caller, itself := c.blame.Process(pid)
	interpreters := func() []fspath.Route { return backend.Interpreters(a.Path, c.argumentRoute) }
	if itself && caller.Awaits != "" && len(a.Args) > 0 && a.Args[0] == caller.Awaits {
		// env is looking for the interpreter of a script that has been judged.
		if filepath.Dir(a.Path) == p.Shims {
			return unix.ENOENT
		}
		routes := append([]fspath.Route{{Path: a.Path, Via: a.Via}}, interpreters()...)
		if v := c.Interpreters(&a, routes); v.Errno != 0 {
			return c.Conclude(v, guard.Violation{Op: guard.Exec, Target: a.Path, Args: a.Args})
		}
		if a.Fails == 0 {
			caller.Awaits = ""
			c.blame.Started(pid, caller)
		}
		return a.Fails
	}
	a.From = caller.Rule
	if p.Suite != "" && a.From == guard.FromTests && a.Path == fspath.Resolve(proc.Path(c.blame.Program(), "exe")) {
		a.Path = p.Self // a runner that is a script may start its interpreter
	}
	v := c.Program(&a, c.inherited, interpreters)
	if v.Errno == 0 && a.Fails == 0 {
		child := blame.Process{Rule: caller.Rule, Origin: c.blame.Site(c.tid), Awaits: backend.EnvInterpreter(a.Path)}
		if v.Rule != "" {
			child.Rule = v.Rule
		}
		c.blame.Started(pid, child)
		if filepath.Ext(a.Path) == ".test" {
			c.NoteGoTest(c.argumentPath("."))
		}
	}
	return c.Conclude(v, guard.Violation{Op: guard.Exec, Target: a.Path, Args: a.Args})
}

func (c *call) argumentPath(arg string) string { return c.argumentRoute(arg).Path }

func (c *call) argumentRoute(arg string) fspath.Route {
	route, _ := c.resolve(unix.AT_FDCWD, arg, true)
	return route
}

// inherited lists the file descriptors above 2 that survive an exec.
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
