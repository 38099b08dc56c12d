package seccomp

import (
	"errors"
	"math"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/landlock"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Backend blocks and reports every violation, in any program.
type Backend struct{}

// Level implements [backend.Backend].
func (Backend) Level() guard.Level { return guard.Kernel }

// Launch implements [backend.Backend].
func (Backend) Launch(c backend.Config, start func() error) (backend.Recorder, error) {
	m := newMonitor(c)
	groups, flags := againstInterruptions()
	filter := filterFor(groups | groupsFor(c.Policy) | m.onlyRecorded)
	if err := errors.Join(landlock.Backstop(c), backend.ForbidNewPrivileges()); err != nil {
		return nil, err
	}
	defer keepRuntimeResponsive()()
	// A handler's return may be trapped. So this thread takes signals only while the monitor is sure to answer, which
	// is for the time of start, as the program inherits its mask.
	mask := blockSignals()
	l, err := install(filter, flags)
	if err != nil {
		return nil, err
	}
	if err := m.serve(l); err != nil {
		return nil, err
	}
	defer blockSignals()
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil); err != nil {
		return nil, err
	}
	return m, start()
}

// againstInterruptions picks the way to keep signals from failing trapped calls: a flag of the filter, or the calls
// that sigaction_linux.go needs. That needs to read a thread's registers and write its memory, which a container's
// profile may forbid.
func againstInterruptions() (callGroup, uintptr) {
	if takesFlag(restartBeforeReceive) {
		return 0, restartBeforeReceive
	}
	if fspath.Exists("/proc/self/syscall") && judge.ErrnoOf(proc.Memory(self).Write(0, []byte{0})) == unix.EFAULT {
		return trapHandlers, 0
	}
	return 0, 0
}

// caveat explains a machine that offers neither way.
func caveat() string {
	if groups, flags := againstInterruptions(); groups != 0 || flags != 0 {
		return ""
	}
	const effect = "a signal can make a stat or an open fail with EINTR, so that a shell takes a file for missing"
	if !fspath.Exists("/proc/self/syscall") {
		return effect + ", because this kernel has no /proc/PID/syscall"
	}
	return effect + "; allow process_vm_writev in the profile of this container or service"
}

// blockSignals blocks all signals on this thread, and returns the mask that it had.
func blockSignals() (before unix.Sigset_t) {
	var all unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before) // it fails only for bad arguments
	return before
}

// keepRuntimeResponsive avoids a deadlock while a filtered thread starts a program. That thread waits, keeping its
// share of GOMAXPROCS, until the monitor has answered the child's execve. So the monitor needs another share, and
// no garbage collection may begin, because that would stop the monitor and then wait for the thread.
func keepRuntimeResponsive() (restore func()) {
	// One share more than there are workers also keeps one idle. Without that, the runtime takes the share of each
	// worker that waits for a call, and polls for such workers every 20 microseconds.
	if shares := workerLimit() + 1; runtime.GOMAXPROCS(0) < shares {
		runtime.GOMAXPROCS(shares)
	}
	limit, percent := debug.SetMemoryLimit(math.MaxInt64), debug.SetGCPercent(-1)
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}
