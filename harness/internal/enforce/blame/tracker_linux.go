package blame

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// A Tracker follows one process tree. Its methods take the id of a thread that is stopped in a system call.
// It is not safe for concurrent use.
type Tracker struct {
	family
	binaries gostack.Cache
	environs proc.Environs
	goTests  *GoTests
}

// NewTracker prepares for a tree that runs under a policy.
func NewTracker(p *decision.Policy) *Tracker {
	return &Tracker{
		family: family{policy: p}, binaries: gostack.Cache{}, environs: proc.Environs{},
		goTests: NewGoTests(p),
	}
}

// Fill sets the fields of a violation that say who made it.
func (t *Tracker) Fill(tid int, v *guard.Violation) {
	exe := strings.TrimSuffix(executable(tid), " (deleted)")
	v.PID = proc.Leader(tid)
	// A fork of the test binary, or a shim, that is about to become another program is not worth naming.
	forking := v.Op == guard.Exec && (exe == t.policy.Self || filepath.Dir(exe) == t.policy.Shims)
	isGoTest := t.policy.Test && t.policy.Suite == "" && v.PID == t.first
	switch {
	case isGoTest, t.policy.Test && forking:
	case exe == "":
		v.Process = proc.Field(tid, "status", "Name")
	default:
		v.Process = filepath.Base(exe)
	}
	if !t.policy.Test {
		return
	}
	s := t.Site(tid)
	v.Test, v.Case, v.File, v.Line = s.Test, s.Case, s.File, s.Line
	if s.Test != "" {
		return
	}
	if b := t.binaries.Of(t.first); b != nil {
		v.Running = RunningTests(b.Stacks())
	}
}

// Site finds the test behind a call. If a test runs its own binary again, that is the outer test.
func (t *Tracker) Site(tid int) Site {
	if t.policy.Suite != "" {
		return t.RunnerTest(tid)
	}
	p, _ := t.Process(proc.Leader(tid))
	if executable(tid) != t.policy.Self {
		return p.Origin
	}
	return t.goSite(tid).Within(p.Origin)
}

func executable(tid int) string {
	path, _ := os.Readlink(proc.Path(tid, "exe"))
	return path
}

func (t *Tracker) goSite(tid int) Site {
	b := t.binaries.Of(tid)
	if b == nil {
		return Site{}
	}
	frames, sp := b.Blocked(tid)
	ancestry := func() [][]gostack.Frame {
		if sp == 0 {
			return nil
		}
		return b.Ancestry(sp)
	}
	return t.goTests.Site(frames, ancestry, func(_ int, stack []gostack.Frame) string { return b.TestName(stack) })
}

// InGoFunction reports whether the call comes from within a function of a Go program.
func (t *Tracker) InGoFunction(tid int, name string) bool {
	b := t.binaries.Of(tid)
	if b == nil {
		return false
	}
	frames, _ := b.Blocked(tid)
	return indexOf(frames, name) >= 0
}

// InGoPackages reports whether the call comes from within a package whose import path starts with prefix.
func (t *Tracker) InGoPackages(tid int, prefix string) bool {
	b := t.binaries.Of(tid)
	if b == nil {
		return false
	}
	frames, _ := b.Blocked(tid)
	return slices.ContainsFunc(frames, func(f gostack.Frame) bool { return strings.HasPrefix(f.Func, prefix) })
}

// RunnerTest asks another runner what it is running: pytest keeps that in an environment variable, node gives each file
// a process of its own, and go builds a test binary.
func (t *Tracker) RunnerTest(tid int) Site {
	pid := proc.Leader(tid)
	m, _ := t.Process(pid)
	if m.Origin.Test != "" && m.Rule != guard.FromTests {
		return m.Origin
	}
	if isGoTestBinary(tid) {
		// A test that starts its own binary again stays the origin of the new process.
		if s := t.goSite(tid); s.File != "" && m.Origin.Test == "" {
			return s
		}
	}
	env := t.environs.Of(tid)
	for _, entry := range env {
		if id, ok := strings.CutPrefix(entry, "PYTEST_CURRENT_TEST="); ok {
			if stage := strings.LastIndex(id, " ("); stage >= 0 {
				id = id[:stage]
			}
			file, _, _ := strings.Cut(id, "::")
			return Site{Test: id, File: filepath.Join(t.policy.Suite, file)}
		}
	}
	underNode := func(entry string) bool { return strings.HasPrefix(entry, "NODE_TEST_CONTEXT=") }
	if m.Origin.Test == "" && slices.ContainsFunc(env, underNode) {
		args := proc.Args(pid)
		file := fspath.Resolve(fspath.Abs(t.policy.Suite, args[len(args)-1]))
		if name, err := filepath.Rel(t.policy.Suite, file); err == nil && fspath.Exists(file) {
			return Site{Test: name, File: file}
		}
	}
	return m.Origin
}

func isGoTestBinary(tid int) bool {
	return strings.HasSuffix(strings.TrimSuffix(executable(tid), " (deleted)"), ".test")
}

// Process is the record that is made when a program starts.
type Process struct {
	// Rule is the program rule that it runs under, or guard.FromTests.
	Rule string
	// Origin is the test that started it.
	Origin Site
	// Awaits is the interpreter that /usr/bin/env has yet to start, if the program is such a script.
	Awaits string

	started uint64 // tells the process from a later one with the same id
	// The record is made when an execve is permitted, but that call may fail, or be interrupted and made again. For
	// as long as the process still has oldImage, it is what it was before: nil for a fork of its parent.
	oldImage proc.Image
	before   *Process
}

// family remembers the programs that a tree has started.
type family struct {
	policy    *decision.Policy
	first     int
	processes map[int]Process
	// pruneAt is the size at which ended processes are forgotten.
	pruneAt   int
	usedRules map[string]bool
}

// Begun reports whether the tree's first program has been started.
func (f *family) Begun() bool { return f.first != 0 }

// Program is the id of the tree's first process.
func (f *family) Program() int { return f.first }

// Started records that a process is becoming a program.
func (f *family) Started(pid int, p Process) {
	if !f.Begun() {
		f.first, f.processes, f.usedRules = pid, map[int]Process{}, map[string]bool{}
	}
	if len(f.processes) >= f.pruneAt {
		maps.DeleteFunc(f.processes, func(pid int, p Process) bool {
			info, alive := proc.Stat(pid)
			return !alive || info.Started != p.started
		})
		f.pruneAt = 2*len(f.processes) + 256
	}
	info, _ := proc.Stat(pid)
	p.started, p.oldImage, p.before = info.Started, info.Image, nil
	if before, known := f.inEffect(info); known {
		before.oldImage, before.before = proc.Image{}, nil
		p.before = &before
	}
	f.processes[pid], f.usedRules[p.Rule] = p, true
}

// inEffect returns the record of the program that a process has really become.
func (f *family) inEffect(info proc.Info) (Process, bool) {
	p, known := f.processes[info.PID]
	switch {
	case !known || p.started != info.Started:
		return Process{}, false
	case p.oldImage != info.Image || info.Image.Stack == 0:
		return p, true
	case p.before != nil:
		return *p.before, true
	}
	return Process{}, false
}

// Process returns the record of a process, or else that of the process from which it was forked.
func (f *family) Process(pid int) (_ Process, itself bool) {
	supervisor := os.Getpid()
	for info, ok := proc.Stat(pid); ok && info.PID != supervisor; info, ok = proc.Stat(info.Parent) {
		if p, known := f.inEffect(info); known {
			return p, info.PID == pid
		}
	}
	return Process{Rule: f.ruleOfOrphan(pid)}, false
}

// ruleOfOrphan guesses the rule of a process whose parent has exited, by its executable if possible.
func (f *family) ruleOfOrphan(pid int) string {
	exe := fspath.Resolve(proc.Path(pid, "exe"))
	if exe == f.policy.Self {
		return guard.FromTests
	}
	for _, fits := range []func(decision.Rule) bool{
		func(r decision.Rule) bool { return r.Path == exe },
		func(r decision.Rule) bool { return r.AnyChildren },
		func(decision.Rule) bool { return true },
	} {
		for _, r := range f.policy.Programs {
			if f.usedRules[r.Name] && fits(r) {
				return r.Name
			}
		}
	}
	return guard.FromTests
}
