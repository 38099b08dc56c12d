package seccomp

import (
	"errors"
	"math"
	"runtime"
	"runtime/debug"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/backend"
	"github.com/scratchkit/scratchkit/harness/internal/backend/landlock"
)

// Backend blocks and reports every violation, in any program.
type Backend struct{}

// Level implements [backend.Backend].
func (Backend) Level() guard.Level { return guard.Kernel }

// Launch implements [backend.Backend].
func (Backend) Launch(c backend.Config, start func() error) (backend.Recorder, error) {
	m := newMonitor(c)
	filter := filterFor(groupsFor(c.Policy))
	if err := errors.Join(landlock.Backstop(c), backend.ForbidNewPrivileges()); err != nil {
		return nil, err
	}
	defer keepRuntimeResponsive()()
	l, err := install(filter)
	if err != nil {
		return nil, err
	}
	if err := m.serve(l); err != nil {
		return nil, err
	}
	return m, start()
}

// keepRuntimeResponsive avoids a deadlock while a filtered thread starts a program. That thread waits, keeping its
// share of GOMAXPROCS, until the monitor has answered the child's execve. So the monitor needs another share, and
// no garbage collection may begin, because that would stop the monitor and then wait for the thread.
func keepRuntimeResponsive() (restore func()) {
	if runtime.GOMAXPROCS(0) < 2 {
		runtime.GOMAXPROCS(2)
	}
	limit, percent := debug.SetMemoryLimit(math.MaxInt64), debug.SetGCPercent(-1)
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}
