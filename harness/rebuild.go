package harness

import (
	"context"
	"os"

	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// Rebuild is [App.Restart], with the app's Build before it. If the build fails, the app keeps running as it was, and
// the failure does not show in Err.
func (a *App) Rebuild(ctx context.Context) error {
	if a.remote != nil {
		return a.ask(ctx, "POST", "/rebuild")
	}
	return a.local.restartEach(ctx, (*instance).rebuild)
}

// restartEach restarts the app or, for a group, each server and worker in it, after those it needs.
func (a *instance) restartEach(ctx context.Context, restart func(*instance, context.Context) error) error {
	for _, one := range a.stack.apps {
		inGroup := a.spec.isGroup() && one.spec.staysUp() && a.app.Need(one.spec.Name) != nil
		if !inGroup && (one != a || a.spec.isGroup()) {
			continue
		}
		err := one.exclusively(ctx, func(ctx context.Context) error {
			return a.stack.recovering([]*instance{one}, func() error { return restart(one, ctx) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *instance) rebuild(ctx context.Context) error {
	if len(a.spec.Build) == 0 {
		return a.restart(ctx)
	}
	current, next := a.box.Private(buildDir), a.box.Private(buildDir+".next")
	remove := func(path string) error {
		if err := root.CheckPrivate(a.app.Root()); err != nil {
			return err
		}
		return tree.Remove(path)
	}
	err := remove(next) // what a failed copy has left
	if err == nil {
		err = build(ctx, a.spec, a.box, a.stack.directory(nil), a.logs, a.progress, next)
	}
	if err == nil {
		err = a.box.Spec.Account.Give(next)
	}
	if err != nil {
		return a.progress.classify(ctx, "build", err, "")
	}
	a.server.stop()
	if err = remove(current); err == nil {
		err = os.Rename(next, current)
	}
	if err != nil {
		err = &AppError{App: a.spec.Name, Step: "build", Err: err}
		a.health.record(err)
		a.stack.appWentDown()
		return err
	}
	return a.restart(ctx)
}
