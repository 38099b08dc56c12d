// Code generated from the table in magefiles/internal/verbs. DO NOT EDIT.

// Package stack holds the mage targets that work on a live stack, which scratch:up starts.
// They are apart from package scratch, because a magefile may have its own Scratch.Reset or Scratch.Down.
// mage has no optional arguments, so give "" where the scratch command takes no app.
//
// Import it in a magefile with the comment "//mage:import scratch". A target shows its own failure, and its error
// carries the exit code. Return that error unwrapped, or mage exits with 1.
package stack

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
)

// Down stops a live stack and removes its roots.
// In place of APP it takes a root from list, by its path or its name, of any checkout.
// It also ends a stack that is booting, suspended or hung. The exit code is that of status.
// It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack
// of this checkout that has APP. Without APP it means the app that the stack was started for.
// This target comes from scratchkit.
func Down(ctx context.Context, app string) error { return target.Do(ctx, "down", app) }

// Restart restarts an app that is up, with the same root and ports.
// Run it as: mage scratch:restart [APP] [--build] [-v].
// It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack
// of this checkout that has APP. Without APP it means the app that the stack was started for.
// --build or SCRATCH_REBUILD:
// first bring the stack up to date: its config, builds and jobs.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// This target comes from scratchkit.
func Restart(ctx context.Context, app string) error { return target.Do(ctx, "restart", app) }

// Stop takes one app down and keeps its data and ports, to test an outage.
// The rest of its stack runs on. start, restart, reset and up -d bring it back.
// It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack
// of this checkout that has APP. Without APP it means the app that the stack was started for.
// This target comes from scratchkit.
func Stop(ctx context.Context, app string) error { return target.Do(ctx, "stop", app) }

// Start brings back an app that was stopped or has crashed, with its data.
// It returns once the app is ready, and does nothing to an app that runs.
// It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack
// of this checkout that has APP. Without APP it means the app that the stack was started for.
// This target comes from scratchkit.
func Start(ctx context.Context, app string) error { return target.Do(ctx, "start", app) }

// Reset puts a whole stack back as it was when first ready.
// Run it as: mage scratch:reset [APP] [-v].
// A live stack first takes over what has changed in its config and its code.
// It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack
// of this checkout that has APP. Without APP it means the app that the stack was started for.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// This target comes from scratchkit.
func Reset(ctx context.Context, app string) error { return target.Do(ctx, "reset", app) }

// Database prints the DSN of a fresh copy of a service's database.
// The copy has the data as it was when first ready, and lasts until the stack is reset or stops.
// It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack
// of this checkout that has APP. Without APP it means the app that the stack was started for.
// This target comes from scratchkit.
func Database(ctx context.Context, app string) error { return target.Do(ctx, "database", app) }

// Status describes an app that is up, as up --json does.
// The exit code is 3 if its stack has violated its isolation, and 4 if it has crashed.
// It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack
// of this checkout that has APP. Without APP it means the app that the stack was started for.
// This target comes from scratchkit.
func Status(ctx context.Context, app string) error { return target.Do(ctx, "status", app) }

// Logs shows the log of an app that is up, or of its whole stack.
// Run it as: mage scratch:logs [APP] [-f] [--tail N].
// A line such as --- boot 2, at 15:04:05 --- comes before each boot but the first.
// --follow or SCRATCH_FOLLOW:
// go on until the stack ends.
// --tail N or SCRATCH_TAIL:
// show only the last N lines of each log.
// This target comes from scratchkit.
func Logs(ctx context.Context, app string) error { return target.Do(ctx, "logs", app) }

// Env prints the variables that lead to an app that is up.
// Use it as eval "$(scratch env APP)".
// This target comes from scratchkit.
func Env(ctx context.Context, app string) error { return target.Do(ctx, "env", app) }

// Exec runs a command under a live app's guard, or in a new sandbox.
// Run it as: mage scratch:exec [APP] [--quiet] [-v] -- COMMAND.
// Without APP it needs no scratch.yaml, and has the policy standard.
// The exit code is the command's, or 3 after a violation.
// --quiet or SCRATCH_QUIET:
// add nothing to the output of a run that passes.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// This target comes from scratchkit.
func Exec(ctx context.Context, app string) error { return target.Do(ctx, "exec", app) }

// Shell opens your shell under a live app's guard, or in a new sandbox.
// This target comes from scratchkit.
func Shell(ctx context.Context, app string) error { return target.Do(ctx, "shell", app) }

// Services shows the services that an app can use, and which are installed.
// This target comes from scratchkit.
func Services(ctx context.Context) error { return target.Do(ctx, "services", "") }

// Install installs the services of scratch.yaml that are missing.
// It runs your micromamba, mamba or conda, with only the channel conda-forge. No other verb downloads.
// This target comes from scratchkit.
func Install(ctx context.Context) error { return target.Do(ctx, "install", "") }
