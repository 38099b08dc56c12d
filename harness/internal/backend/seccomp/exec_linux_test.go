//go:build amd64 || arm64

package seccomp

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/blame"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// Before Linux 5.19 a signal can restart an execve that has been permitted. It can also fail on any kernel.
func TestAnExecThatHasNotHappenedLeavesTheCallerWhatItWas(t *testing.T) {
	child, program := sleeper(t), fspath.Resolve("/bin/true")
	r := newRig(t, func(p *guard.Policy) {
		p.Self = fspath.Resolve("/bin/sh")
		p.Programs = []guard.Rule{{
			Program: guard.Program{Name: "listed", Run: []string{"true"}, AnyDescriptors: true},
			Path:    program, Found: program,
		}}
	})
	r.blame.Started(os.Getppid(), blame.Process{Rule: guard.FromTests})
	for range 3 {
		c := &call{monitor: r.monitor, tid: child}
		a := guard.ExecAccess{Path: program, Args: []string{"true"}, Resolve: c.argumentPath}
		assert.Equal(t, unix.Errno(0), c.exec(a))
		if c.locked {
			r.mu.Unlock()
		}
	}
	assert.Empty(t, r.found())
}
