package harness

import (
	"context"
	"errors"
	"fmt"
)

// runJob runs the command of a job to its end.
func (sv *server) runJob(ctx context.Context, s *step) error {
	limit := sv.spec.readyTimeout()
	tooLong := fmt.Errorf("still running after %v; raise ready.timeout, or use kind: worker if it never ends", limit)
	err := sv.launcher.runToEnd(ctx, sv.progress, s, finiteCommand{
		words: sv.spec.Run, name: "the job", leftovers: "; make what must stay a server or a worker",
		tooLong: tooLong, isOwn: true,
	})
	if errors.Is(err, tooLong) {
		return errors.Unwrap(err) // without the command
	}
	return err
}
