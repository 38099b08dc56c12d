package hook

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/preload"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim/shimname"
)

func (c *call) exec() (syscall.Errno, error) {
	q := c.question
	dir := q.Get("dir")
	if !filepath.IsAbs(q.Get("path")) || !filepath.IsAbs(dir) {
		return 0, errors.New("path and dir must be absolute")
	}
	c.Lock()
	a := guard.ExecAccess{Args: q.Values["arg"], Env: q.Values["env"], From: c.launch().rule, Digest: fspath.Digest}
	a.Resolve = func(arg string) string { return judge.Walk(c.pid, fspath.Abs(dir, arg), true).Path }
	locate := func(path string) {
		route := judge.Walk(c.pid, path, true)
		a.Path, a.Via, a.Fails = route.Path, route.Via, judge.CannotRun(route.Path)
	}
	locate(q.Get("path"))
	named := a.Path
	if filepath.Dir(a.Path) == c.policy.Shims && a.Fails == 0 {
		// A shim is not hooked. So judge now the program that it will become.
		var program string
		name := shimname.Program(filepath.Base(a.Path), c.policy.Programs)
		program, a.Args, a.Env, _ = c.policy.Launch(name, a.Args[min(1, len(a.Args)):], a.Env, a.Resolve)
		locate(program)
	}
	if c.policy.Suite != "" && a.From == guard.FromTests && a.Path == c.exe {
		a.Path = c.policy.Self // a runner that is a script may start its interpreter
	}
	v := c.Program(&a, c.inherited, func() []fspath.Route { return c.interpreters(a, dir) })
	if v.Errno == 0 && a.Fails == 0 && c.policy.EnforcesStandard() && !c.accepted && !c.follows(a.Path) {
		v = guard.Verdict{
			Errno: syscall.EACCES, Reason: guard.ReasonUnfollowed, Class: guard.Harmful,
			Detail: "Level hook would not see this program's files, sockets or children.\n" + guard.HowToAccept(guard.Hook),
		}
	}
	if v.Errno == 0 && a.Fails == 0 {
		child := launch{rule: cmp.Or(v.Rule, a.From), origin: c.Site(), args: c.hookChild(named)}
		if q.isSet("replace") {
			c.family.started[c.pid] = child
		} else {
			c.family.expect(c.pid, q.Get("id"), child)
		}
	}
	return c.Conclude(v, guard.Violation{Op: guard.Exec, Target: a.Path, Args: a.Args}), nil
}

// follows reports whether a program will ask the judge too.
func (c *call) follows(path string) bool {
	switch {
	case path == c.policy.Self:
		return true
	case c.policy.Suite != "":
		return preload.Follows(path)
	}
	// A copy of a Go test binary finds the judge's address only from within the cell.
	return fspath.Within(path, filepath.Dir(c.address)) && fspath.Digest(path) == fspath.Digest(c.policy.Self)
}

// interpreters lists the programs that a script leads to. env is not hooked, so the one that it will find is included.
func (c *call) interpreters(a guard.ExecAccess, dir string) []fspath.Route {
	locate := func(name string) fspath.Route { return judge.Walk(c.pid, fspath.Abs(dir, name), true) }
	routes := backend.Interpreters(a.Path, locate)
	name := backend.EnvInterpreter(a.Path)
	if name == "" {
		return routes
	}
	var path string
	for _, entry := range a.Env {
		if value, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			path = value
		}
	}
	found, err := fspath.LookPath(name, path, dir)
	if err != nil {
		return routes
	}
	return slices.Concat(routes, []fspath.Route{locate(found)}, backend.Interpreters(found, locate))
}

func (c *call) inherited() (fds []int) {
	for _, text := range c.question.Values["fd"] {
		fd, _ := strconv.Atoi(text)
		fds = append(fds, fd)
	}
	return fds
}

func (c *call) started() {
	c.Lock()
	c.family.confirm(c.pid, c.question.Get("id"), c.question.number("pid"))
}

// launch says how the asker's process came to run.
func (c *call) launch() launch { return c.family.launchOf(c.pid, c.parent, c.args) }

func (c *call) signal() (syscall.Errno, error) {
	pid, err := strconv.Atoi(c.question.Get("pid"))
	if err != nil {
		return 0, err
	}
	if refusal := c.kill(pid); refusal != syscall.ESRCH { // each runtime has its own way to say that
		return refusal, nil
	}
	return 0, nil
}
