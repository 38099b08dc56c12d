package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// runJob runs the command of a job to its end.
func (sv *server) runJob(outer context.Context, s *step) error {
	limit := sv.spec.readyTimeout()
	tooLong := fmt.Errorf("still running after %v; raise ready.timeout, or use kind: worker if it never ends", limit)
	ctx, cancel := withRunningTimeout(outer, limit, tooLong)
	defer cancel()

	cmd, logStart := sv.launcher.command(sv.spec.Run, sv.logs.app), sv.logs.app.End()
	closeStdin, err := sv.launcher.openStdin(&cmd)
	if err != nil {
		return err
	}
	defer closeStdin()
	s.waitFor(strings.Join(cmd.Args, " "))
	result, err := sv.launcher.run(ctx, cmd)
	sv.progress.noticeLeftovers("the job", result, "; make what must stay a server or a worker")
	if err = cmp.Or(err, result.Err(), context.Cause(outer)); err == nil {
		return nil
	}
	s.tail = sv.logs.tail(logStart)
	if errors.Is(err, tooLong) {
		return err
	}
	return fmt.Errorf("%s: %w%s", strings.Join(cmd.Args, " "), err, sv.launcher.toolchainAdvice(sv.spec.Run))
}
