package blame

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// RunnerTest asks another runner what it is running: pytest keeps that in a
// variable, node gives each file a process of its own, and go builds a test binary.
func (t *Tracker) RunnerTest(tid int) Site {
	pid := proc.Leader(tid)
	m, _ := t.Process(pid)
	if m.Origin.Test != "" && m.Rule != guard.FromTests {
		return m.Origin
	}
	if isGoTestBinary(tid) {
		// A test that starts its own binary again stays the origin of that.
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
