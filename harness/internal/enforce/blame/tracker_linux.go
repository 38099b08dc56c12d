package blame

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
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
func NewTracker(p *guard.Policy) *Tracker {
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
