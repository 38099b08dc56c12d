package harness

import (
	"context"
	"errors"
	"fmt"
)

// Start boots an app, and those it needs, and returns once it is ready and
// proven. On an error nothing is left behind. The context bounds only the
// start: the app runs until [App.Stop], or until this process ends in any way.
func Start(ctx context.Context, spec Spec) (*App, error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	s, err := newStack(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	return s.main().app, nil
}

// With starts an app, calls use, proves the app again and stops it, even if use panics.
func With(ctx context.Context, spec Spec, use func(*App) error) error {
	app, err := Start(ctx, spec)
	if err != nil {
		return err
	}
	return app.useAndStop(ctx, use)
}

// useAndStop calls use, makes the last proof and stops the stack.
// Unlike App.Stop, it gives up the proof if the context ends.
func (a *App) useAndStop(ctx context.Context, use func(*App) error) (err error) {
	failed := true // if use panics
	defer func() { err = errors.Join(err, a.local.stack.stop(stopOptions{failed: failed})) }()

	err = use(a)
	if ctx.Err() == nil {
		_ = a.Prove(ctx) // stop reports a failure
	}
	if err == nil && ctx.Err() != nil {
		err = fmt.Errorf("%s: ended before the last proof: %w", a.Name(), context.Cause(ctx))
	}
	failed = err != nil
	return err
}
