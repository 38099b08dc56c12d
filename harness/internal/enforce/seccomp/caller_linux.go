package seccomp

import (
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// caller implements judge.Caller for a thread that is stopped in a call.
type caller struct{ c *call }

func (t caller) Fill(v *guard.Violation)         { t.c.blame.Fill(t.c.tid, v) }
func (t caller) Site() blame.Site                { return t.c.blame.Site(t.c.tid) }
func (t caller) Executable() string              { return t.c.executable() }
func (t caller) Args() []string                  { return proc.Args(t.c.tid) }
func (t caller) InGoFunction(name string) bool   { return t.c.blame.InGoFunction(t.c.tid, name) }
func (t caller) InGoPackages(prefix string) bool { return t.c.blame.InGoPackages(t.c.tid, prefix) }

// Dying tells a process that has released its memory from one that only hides it.
func (t caller) Dying() bool { return proc.Field(t.c.tid, "status", "VmSize") == "" }
