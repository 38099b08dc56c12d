package harness

import (
	"context"
	"errors"

	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/suite"
)

// Diagnose reports what [Run] would refuse before it builds anything, for some apps and all that they need.
// An app gets its errors from [CheckAll] or else those for this machine and the caller's variables: an unknown
// variable, a given root in the real home, a guard level that cannot be had and the like.
func Diagnose(ctx context.Context, specs ...Spec) error {
	c := compileAll(specs)
	failures := c.checkInStacks(func(apps []*plan.App) func(*unit) error {
		preflight, stack := app.NewPreflight(apps), plan.Outlines(apps)
		return func(u *unit) error {
			if len(u.errs) > 0 || ctx.Err() != nil {
				return nil
			}
			u.applyEnvDefaults(stack)
			_, err := preflight.Check(ctx, u.app)
			return errors.Join(err, suite.Preflight(ctx, preflight, u.app, u.app.Suites))
		}
	})
	errs := []error{c.err(), ctx.Err()}
	for _, u := range c.units {
		errs = append(errs, failures[u])
	}
	return errors.Join(errs...)
}
