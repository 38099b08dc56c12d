package harness

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/stack"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/suite"
)

func init() {
	plan.Compile = func(spec any) (*plan.App, error) { return compile(spec.(Spec)) }
	stack.StartForTests = func(spec any) (any, *stack.Stack, error) {
		main, err := startForCaller(context.Background(), spec.(Spec), true)
		if err != nil {
			return nil, nil, err
		}
		return main, main.owned, nil
	}
}

// Start boots an app, and those it needs, and returns once it is ready and
// proven. On an error nothing is left behind. The context bounds only the
// start: the app runs until [App.Stop], or until this process ends in any way.
func Start(ctx context.Context, spec Spec) (*App, error) { return startForCaller(ctx, spec, false) }

// startForCaller starts a stack whose client is this process, which has no guard.
func startForCaller(ctx context.Context, spec Spec, forTests bool) (*App, error) {
	p, err := compile(spec)
	if err != nil {
		return nil, err
	}
	return start(ctx, p, stack.Options{CannotRedirect: true, ForTests: forTests})
}

func start(ctx context.Context, p *plan.App, o stack.Options) (*App, error) {
	s, err := stack.New(ctx, p, o)
	if err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		return nil, err
	}
	main := newApp(s, p.Name)
	main.owned = s
	return main, nil
}

// With starts an app, calls use, proves the app again and stops it, even if use panics.
func With(ctx context.Context, spec Spec, use func(*App) error) error {
	main, err := Start(ctx, spec)
	if err != nil {
		return err
	}
	return main.useAndStop(ctx, use)
}

// useAndStop calls use, makes the last proof and stops the stack.
// Unlike App.Stop, it gives up the proof if the context ends.
func (a *App) useAndStop(ctx context.Context, use func(*App) error) (err error) {
	failed := true // if use panics
	defer func() { err = errors.Join(err, a.owned.Stop(false, failed)) }()
	err = use(a)
	if ctx.Err() == nil {
		_ = a.Prove(ctx) // Stop reports a failure
	}
	if err == nil && ctx.Err() != nil {
		err = fmt.Errorf("%s: ended before the last proof: %w", a.Name(), context.Cause(ctx))
	}
	failed = err != nil
	return err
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
	p, suites, err := pickSuites(ctx, spec, o)
	if err != nil {
		return err
	}
	defer suites.Close()
	main, err := start(ctx, p, stack.Options{Learn: o.Learn, OnBoot: suites.StandBy})
	if err != nil {
		return err
	}
	return main.useAndStop(ctx, func(*App) error { return suites.Against(ctx, main.stack, main.owned.Progress()) })
}

// RunSuite is [Run] for an app that is up already, in this process or in another, and that stays up.
// The spec is the app's own. It gives the suites, and receives the progress.
//
// Unless this process has started the stack, that converges first (see [App.Converge]), and keeps its data between the
// suites.
func (a *App) RunSuite(ctx context.Context, spec Spec, o SuiteOptions) error {
	p, suites, err := pickSuites(ctx, spec, o)
	if err == nil && a.owned == nil {
		suites.KeepData = true
		err = a.Converge(ctx, ConvergeOptions{Progress: p.Progress})
	}
	if err == nil {
		err = suites.CheckStack(a.stack, a.name)
	}
	if err != nil {
		return err
	}
	progress := event.NewReporter(p.Name, p.Progress)
	if a.owned != nil {
		progress = a.owned.Progress().Beside(p.Name, p.Progress)
	}
	if err = suites.Against(ctx, a.stack, progress); ctx.Err() != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	var errs event.ErrorSet
	errs.Add(err)
	errs.Add(a.Prove(ctx))
	errs.Add(a.Err())
	return errors.Join(errs...)
}

func pickSuites(ctx context.Context, spec Spec, o SuiteOptions) (*plan.App, *suite.Run, error) {
	p, err := compile(spec)
	if err != nil {
		return nil, nil, err
	}
	suites, err := suite.Pick(ctx, p, suite.Options(o))
	return p, suites, err
}
