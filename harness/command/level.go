package command

import (
	"context"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/backend/choose"
)

// Choose finds the guard level of a run by trying it. Auto means the level in SCRATCH_GUARD; else Kernel on Linux
// when CI is set; else the strongest that this machine has. A named level that cannot be had is an error, and so is
// a trial that fails for any other reason than a missing mechanism. Auto never gives Hook, which works only in a test
// runner that package safetest has prepared.
func Choose(ctx context.Context, want guard.Level) (guard.Status, error) {
	return choose.Level(ctx, want, false)
}
