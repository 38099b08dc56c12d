// Package selfcheck commits a few real accidents, and finds out which of them this machine's guard blocks and names.
//
// The toolkit knows the real home by the variables of its own process. So [Run] starts a copy of the running binary,
// the checker, as a suite at level env, and the scratch home of that suite is the stand-in for the real home. It is
// removed like any other, even after a KILL. The checker sets up each accident, and has another copy commit it twice:
// without the toolkit, to show that it can happen here, and as a guarded suite.
package selfcheck

import (
	"context"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
)

// An Outcome is what became of one accident.
type Outcome struct {
	// Accident says what was tried, such as "delete a file in the home".
	Accident string
	// NotTried says why the accident cannot happen here even without the guard. The other fields are then not set.
	NotTried string
	// Prevented is set if the accident failed, and Named if the run reported it as a violation.
	Prevented, Named bool
	// ByEnvironment is set if the built environment alone prevents the accident, so that there is nothing to name.
	ByEnvironment bool
	// Fault is set if the guard level promises more than it did.
	Fault bool
}

// Run tries every accident at a guard level, and leaves nothing behind.
func Run(ctx context.Context, status guard.Status) ([]Outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	var outcomes []Outcome
	err = readAnswer(&outcomes, func(output *os.File) error {
		return safetest.Run(ctx, safetest.Spec{
			Name: "check", Run: literal(self), Args: roleArgs(checkerRole, string(status.Level)),
			Policy: guard.Standard, Guard: guard.Env, Keep: harness.KeepNever, Stdout: output, Stderr: output,
		})
	})
	if err != nil && ctx.Err() == nil {
		return nil, &harness.ConfigError{Err: fmt.Errorf("the check could not run: %w", err)}
	}
	return outcomes, err
}
