package harness

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// Suite is a command that tests a running app.
type Suite struct {
	// Name tells it from the app's other suites. The one without a name stands for [Spec.Suite].
	Name string
	// Run is the command. Only the suite without a name may leave it to SuiteOptions.Args.
	Run []string
	// Timeout ends the suite and fails it. Default: no limit.
	Timeout time.Duration
	// Env adds variables.
	Env map[string]string

	// Unguarded runs the suite without the guard, in the caller's environment and home. The stack's addresses and the
	// app's Env still replace the caller's values.
	//
	// Default: it runs as a test under guard.Standard, with a built environment and the app's Env, in a scratch home,
	// and at the app's guard level. It may connect to its stack, and write in that stack's roots.
	Unguarded bool
	// These are as in [Spec], and cannot be used with Unguarded.
	Pass, Toolchains []string
	Allow, Ignore    guard.Rules

	// isPlain is set for the one that is made from Spec.Suite.
	isPlain bool
}

// SuiteOptions says how [Run] starts the suite.
type SuiteOptions struct {
	// Name picks one of Spec.Suites. Default: the suite without a name; if there is none, all in order, with a reset
	// between them.
	Name string
	// Args are appended to the suite's command, or are the command if there is none.
	// Only the $SCRATCH_ variables that the suite gets expand in them.
	Args []string
	// Stdin, Stdout and Stderr are handed over as they are. Default: the null device.
	Stdin, Stdout, Stderr *os.File
	// Learn lets the boot and the suite go on past a violation, so that one run finds them all. Each is still blocked
	// and fails the run. It needs a guard level that reports.
	Learn bool
}

// Run boots an app, runs its suites, proves it again, stops it and cleans up.
// A violation or a crash of an app ends the suite at once.
func Run(ctx context.Context, spec Spec, o SuiteOptions) error {
	suites, err := spec.pickSuites(ctx, o)
	if err != nil {
		return err
	}
	s, err := newStack(ctx, spec)
	if err != nil {
		return err
	}
	s.learning = o.Learn
	run := newSuiteRun(s.main().app, spec, o)
	s.main().server.onFirstStart = run.standBy
	if err := s.start(ctx); err != nil {
		return err
	}
	return s.main().app.useAndStop(ctx, func(*App) error { return run.runAll(ctx, suites) })
}

// RunSuite is [Run] for an app that is up already, in this process or in another, and that stays up.
// The spec is the app's own. It gives the suites, and receives the progress.
func (a *App) RunSuite(ctx context.Context, spec Spec, o SuiteOptions) error {
	suites, err := spec.pickSuites(ctx, o)
	if err != nil {
		return err
	}
	if err := a.checkDescribedBy(spec); err != nil {
		return err
	}
	err = newSuiteRun(a, spec, o).runAll(ctx, suites)
	if ctx.Err() != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	var errs errorSet
	errs.add(err)
	errs.add(a.Prove(ctx))
	errs.add(a.Err())
	return errors.Join(errs...)
}
