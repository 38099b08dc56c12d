package command

import (
	"context"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/choose"
)

// Choose finds a guard level by trying it. Auto means the level in SCRATCH_GUARD, or else the strongest that this
// machine has, however weak: call [guard.Status.CheckAccepted] before you rely on it. A named level that cannot be had
// is an error, and so is a trial that fails for any other reason than a missing mechanism. Auto never gives Hook, which
// works only in a test runner that package safetest has prepared.
func Choose(ctx context.Context, want guard.Level) (guard.Status, error) {
	return choose.Level(ctx, choose.Request{Level: want, Trusted: true})
}
