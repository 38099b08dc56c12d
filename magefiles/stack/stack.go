// Package stack holds the mage targets that work on a live stack: one that "scratch:up" holds.
// Import it in a magefile with the comment "//mage:import scratch".
//
// They are apart from package scratch, because a name such as Reset may be taken by a magefile's own Scratch namespace.
// mage has no optional words, so give "" where the scratch command takes no app.
package stack

import (
	"context"
	"os"
	"os/signal"
	"time"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// Down stops the live stack that has the app, and removes its roots.
// SCRATCH_DETACH=1 makes scratch:up leave such a stack running.
func Down(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Down(ctx, app) }), "down", app)
}

// Restart restarts one app of a live stack, with the same root and ports.
// SCRATCH_REBUILD=1 runs its build first.
func Restart(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Restart(ctx, app) }), "restart", app)
}

// Reset puts the live stack that has the app back as it was when first ready.
func Reset(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Reset(ctx, app) }), "reset", app)
}

// Status describes an app of a live stack in JSON, and fails after a crash or a violation.
func Status(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Status(ctx, app) }), "status", app)
}

// Logs shows the log of an app of a live stack.
// SCRATCH_FOLLOW=1 goes on until the stack ends.
func Logs(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Logs(ctx, app) }), "logs", app)
}

// Env prints the variables that lead to an app of a live stack, for a shell to evaluate.
func Env(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Env(ctx, app) }), "env", app)
}

// Exec runs the command after -- in a live app's environment, under its guard.
// With no app, as in "scratch:exec -- npm test", it runs in a new sandbox.
// This target comes from scratchkit.
func Exec(ctx context.Context, app string) error {
	args := []string{app}
	if app == "--" { // mage has taken the separator for the app
		app, args = "", nil
	}
	return target.Do(func(c verbs.Caller, words []string) error {
		if len(words) > 0 {
			// Ctrl-C is the command's. mage would cancel the context, and exit a few seconds later.
			// It asks for the signal just after it starts this goroutine, and gives no sign when it has.
			time.Sleep(100 * time.Millisecond)
			signal.Reset(os.Interrupt)
		}
		return c.Exec(ctx, app, words)
	}, "exec", args...)
}

// Shell opens your shell in a live app's environment, under its guard.
// With "" as the app it opens in a new sandbox.
func Shell(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Shell(ctx, app) }), "shell", app)
}

// Services shows the services that an app can use, and which are installed.
func Services(ctx context.Context) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Services(ctx) }), "services")
}
