package enforce

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/gostack"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// site is the test, and the line, behind a call.
type site struct {
	test, file string
	line       int
}

// blame says who made the call.
func (c *call) blame(v *guard.Violation) {
	exe := strings.TrimSuffix(c.executable(), deleted)
	v.PID = proc.Leader(c.tid)
	// A process that is about to become a program is no story of its own.
	passing := v.Op == guard.Exec && (exe == c.policy.Self || filepath.Dir(exe) == c.policy.Shims)
	if !c.policy.Test || c.policy.Suite != "" && !passing || v.PID != c.program && !passing {
		if v.Process = filepath.Base(exe); exe == "" {
			v.Process = proc.Field(c.tid, "status", "Name")
		}
	}
	if !c.policy.Test {
		return
	}
	s := c.site()
	v.Test, v.File, v.Line = s.test, s.file, s.line
	if b := c.binaries.Of(c.program); s.test == "" && b != nil {
		v.Running = runningTests(b.Stacks())
	}
}

// site prefers the test that started a process to the helper test inside it.
func (c *call) site() site {
	if c.policy.Suite != "" {
		return c.runnerTest()
	}
	m, _ := c.family.of(proc.Leader(c.tid), c.policy)
	if c.executable() != c.policy.Self {
		return m.origin
	}
	s := c.goSite()
	if m.origin.test != "" {
		if s.test = m.origin.test; s.file == "" {
			return m.origin
		}
	}
	return s
}

func (c *call) goSite() site {
	b := c.binaries.Of(c.tid)
	if b == nil {
		return site{}
	}
	frames, sp := b.Blocked(c.tid)
	s := siteIn(frames)
	if s.test == "" && sp != 0 {
		// A library's goroutine works for whoever started it.
		for _, stack := range b.Ancestry(sp) {
			above := siteIn(stack)
			if s.test = above.test; s.file == "" {
				s = above
			}
			if s.test != "" {
				break
			}
		}
	}
	if i := slices.IndexFunc(frames, c.inSources); s.file == "" && i >= 0 {
		s.file, s.line = frames[i].File, frames[i].Line
	}
	return s
}

// mayReadStack says no in a flood, where a tidier report is not worth a look at each stack.
func (c *call) mayReadStack() bool {
	c.stackLooks++
	return c.stackLooks <= maxViolations
}

// inGoFunction reports whether the call comes from within a function of a Go program.
func (c *call) inGoFunction(name string) bool {
	b := c.binaries.Of(c.tid)
	if b == nil {
		return false
	}
	frames, _ := b.Blocked(c.tid)
	return slices.ContainsFunc(frames, func(f gostack.Frame) bool { return f.Func == name })
}

func (c *call) inSources(f gostack.Frame) bool {
	return fspath.WithinAny(f.File, c.policy.Sources) || filepath.IsAbs(f.File) && fspath.WithinAny(fspath.Resolve(f.File), c.policy.Sources)
}

// siteIn gives the innermost line in a test file, and the outermost test.
func siteIn(frames []gostack.Frame) (s site) {
	for _, f := range frames {
		inTest := strings.HasSuffix(f.File, "_test.go")
		if inTest && s.file == "" {
			s.file, s.line = f.File, f.Line
		}
		if name := topFunction(f.Func); inTest && isTest(name) || name == "doInit" && strings.HasPrefix(f.Func, "runtime.") {
			s.test = strings.Replace(name, "doInit", "init", 1)
		}
	}
	// Examples and benchmarks may run on the goroutine of TestMain.
	if s.test == "TestMain" {
		if i := slices.IndexFunc(frames, func(f gostack.Frame) bool { return f.Func == "testing.(*M).Run" }); i >= 0 {
			if inner := siteIn(frames[:i]); inner.test != "" {
				return inner
			}
			return site{}
		}
	}
	return s
}

// topFunction gives TestSave for example.com/app.TestSave.func1.
func topFunction(symbol string) string {
	symbol, _, _ = strings.Cut(symbol, "[")
	_, name, _ := strings.Cut(symbol[strings.LastIndexByte(symbol, '/')+1:], ".")
	name, _, _ = strings.Cut(name, ".")
	name, _, _ = strings.Cut(name, "-range")
	return name
}

func isTest(name string) bool {
	return slices.ContainsFunc([]string{"Test", "Benchmark", "Fuzz", "Example"}, func(prefix string) bool {
		rest, ok := strings.CutPrefix(name, prefix)
		return ok && (rest == "" || rest[0] < 'a' || rest[0] > 'z')
	})
}

func runningTests(stacks [][]gostack.Frame) (tests []string) {
	for _, frames := range stacks {
		has := func(name string) bool {
			return slices.ContainsFunc(frames, func(f gostack.Frame) bool { return f.Func == name })
		}
		if test := siteIn(frames).test; test != "" && has("testing.tRunner") && !has("testing.(*T).Parallel") {
			tests = append(tests, test)
		}
	}
	slices.Sort(tests)
	return slices.Compact(tests)
}

// runnerTest asks another runner what it is running: pytest keeps that in a
// variable, and node gives each file a process of its own.
func (c *call) runnerTest() site {
	pid := proc.Leader(c.tid)
	if m, _ := c.family.of(pid, c.policy); m.origin.test != "" && m.from != guard.FromTests {
		return m.origin
	}
	env := c.environs.Of(c.tid)
	for _, entry := range env {
		if id, ok := strings.CutPrefix(entry, "PYTEST_CURRENT_TEST="); ok {
			if stage := strings.LastIndex(id, " ("); stage >= 0 {
				id = id[:stage]
			}
			file, _, _ := strings.Cut(id, "::")
			return site{test: id, file: filepath.Join(c.policy.Suite, file)}
		}
	}
	m, _ := c.family.of(pid, c.policy)
	if m.origin.test == "" && slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "NODE_TEST_CONTEXT=") }) {
		args := proc.Args(pid)
		file := fspath.Resolve(fspath.Abs(c.policy.Suite, args[len(args)-1]))
		if name, err := filepath.Rel(c.policy.Suite, file); err == nil && fspath.Exists(file) {
			return site{test: name, file: file}
		}
	}
	return m.origin
}
