package verbs

import (
	"context"
	"errors"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
)

// Restart restarts the app of the suite that calls it.
func (c Caller) Restart(ctx context.Context) error {
	return c.attached(ctx, "restart", func(ctx context.Context, app *harness.App) error { return app.Restart(ctx) })
}

// Status describes that app as `up --json` does, and fails if it has crashed or violated its isolation.
func (c Caller) Status(ctx context.Context) error {
	out := console.New(c.Stdout)
	return c.attached(ctx, "status", func(_ context.Context, app *harness.App) error {
		return errors.Join(describe(out, app), app.Err())
	})
}

func (c Caller) attached(ctx context.Context, verb string, work func(context.Context, *harness.App) error) error {
	return c.runPlain(ctx, verb, func(ctx context.Context, _ *console.Console) error {
		app, err := harness.Attach()
		if errors.Is(err, harness.ErrNotAttached) {
			return Usage("%s works inside a suite, "+
				"or with SCRATCH_CONTROL set to the control socket that `scratch up --json` prints", verb)
		}
		if err != nil {
			return err
		}
		return work(ctx, app)
	})
}
