package hook

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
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
	a := decision.ExecAccess{Args: q.Values["arg"], Env: q.Values["env"], From: c.launch().rule, Digest: fspath.Digest}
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
		v = decision.Verdict{
			Errno: syscall.EACCES, Reason: guard.ReasonUnfollowed, Class: guard.Harmful,
			Detail: "Level hook would not see this program's files, sockets or children.\n" +
				guard.HowToAccept(guard.Hook),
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
func (c *call) interpreters(a decision.ExecAccess, dir string) []fspath.Route {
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

// A launch is a permitted start of a program.
type launch struct {
	// rule is the program rule that it runs under, or guard.FromTests.
	rule   string
	origin blame.Site
	args   []string
	// confirmed is set once the parent has said which process it has started.
	confirmed bool
}

// family remembers the programs that askers have started.
type family struct {
	// askers are the processes that have said hello.
	askers map[int]bool
	// started holds launches by the id of their process.
	started map[int]launch
	// starting holds the launches whose process is not known yet, by their parent and then by their id.
	starting map[int]map[string]launch
}

func newFamily() family {
	return family{askers: map[int]bool{}, started: map[int]launch{}, starting: map[int]map[string]launch{}}
}

func (f *family) expect(parent int, id string, l launch) {
	if f.starting[parent] == nil {
		f.starting[parent] = map[string]launch{}
	}
	f.starting[parent][id] = l
}

func (f *family) confirm(parent int, id string, child int) {
	l, expected := f.starting[parent][id]
	delete(f.starting[parent], id)
	if !expected || child <= 0 {
		return
	}
	// The child may already have replaced itself with another program, and then that launch counts. A launch that is
	// already confirmed belongs to an earlier process with the same id.
	if known, ok := f.started[child]; ok && !known.confirmed {
		l = known
	}
	l.args, l.confirmed = nil, true
	f.started[child] = l
}

// launchOf returns the launch of a process, or else that of its nearest ancestor. A child may ask before its parent
// has said which process it has started. It is then known by its arguments.
func (f *family) launchOf(pid, parent int, args []string) launch {
	for ; pid > 1 && pid != os.Getpid(); pid, parent = parent, parentOf(parent) {
		if l, known := f.started[pid]; known {
			return l
		}
		for _, l := range f.starting[parent] {
			if len(f.starting[parent]) == 1 || slices.Equal(l.args, args) {
				return l
			}
		}
	}
	return launch{rule: guard.FromTests}
}

// IsAncestor reports whether this process descends from another.
func IsAncestor(other int) bool {
	pid := os.Getppid()
	for pid > 1 && pid != other {
		pid = parentOf(pid)
	}
	return pid > 0 && pid == other
}
