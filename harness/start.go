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
	return start(ctx, spec, nil)
}

// start is Start for a spec that has been checked.
func start(ctx context.Context, spec Spec, spawned func(*instance)) (*App, error) {
	g, err := plan(spec)
	if err != nil {
		return nil, err
	}
	g.main().spawned = spawned
	g.sweep(ctx)
	if err := g.start(ctx); err != nil {
		return nil, err
	}
	return g.main().app, nil
}

// start is the story of one app. Whatever a step acquires, stop releases.
func (a *instance) start(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		a.makeRoot, // and lease the ports
		a.build,
		a.awaitNeeds,
		a.furnish, // environment, fixtures, homes and the guard's policy
		a.runInit,
		a.boot, // spawn, and wait until it is ready
		a.prove,
	} {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// With starts an app, calls use, proves the app again and stops it, even if use panics.
func With(ctx context.Context, spec Spec, use func(*App) error) error {
	app, err := Start(ctx, spec)
	if err != nil {
		return err
	}
	return app.scope(ctx, use)
}

func (a *App) scope(ctx context.Context, use func(*App) error) (err error) {
	g, failed := a.local.group, true
	defer func() { err = errors.Join(err, g.stop(failed)) }()

	if err = use(a); ctx.Err() == nil {
		_ = g.prove(ctx) // stop reports a failure
	}
	if err == nil && ctx.Err() != nil {
		err = fmt.Errorf("%s: ended before the last proof: %w", a.Name(), context.Cause(ctx))
	}
	failed = err != nil
	return err
}
