package blame

import (
	"maps"
	"os"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Process is what is remembered of a program from its start.
type Process struct {
	// Rule is the program rule that it runs under, or guard.FromTests.
	Rule string
	// Origin is the test that started it.
	Origin Site
	// Awaits is the interpreter that /usr/bin/env has yet to start, if the program is such a script.
	Awaits string

	started uint64 // tells it from a later process with the same id
	// The record is made when an execve is permitted, but that call may fail, or be interrupted and made again. For
	// as long as the process still has oldImage, it is what it was before: nil for a fork of its parent.
	oldImage proc.Image
	before   *Process
}

// family remembers the programs that a tree has started.
type family struct {
	policy    *guard.Policy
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
	for _, fits := range []func(guard.Rule) bool{
		func(r guard.Rule) bool { return r.Path == exe },
		func(r guard.Rule) bool { return r.AnyChildren },
		func(guard.Rule) bool { return true },
	} {
		for _, r := range f.policy.Programs {
			if f.usedRules[r.Name] && fits(r) {
				return r.Name
			}
		}
	}
	return guard.FromTests
}
