package reexec

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/process/reexec/early"
)

// WithIdleChild calls use with the id of a new child process that does nothing, and then kills it. It does not wait
// for the child's runtime to start, so it is cheap. The calling goroutine must be locked to its thread, because
// Linux kills the child when that thread ends.
func WithIdleChild(use func(pid int) error) error {
	self, err := Self()
	if err != nil {
		return err
	}
	pid, err := syscall.ForkExec(self, append([]string{"scratchkit"}, Args("idle")...), &syscall.ProcAttr{
		Env: append(Env(), early.IdleVariable+"=1"),
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return fmt.Errorf("start a trial process: %w", err)
	}
	defer func() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		for {
			if _, err := syscall.Wait4(pid, nil, 0, nil); !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
	return use(pid)
}
