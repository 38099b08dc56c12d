// Package safetest runs unit tests in a built environment under the guard, and
// names the test behind each violation.
//
// It guards trusted tests against accidents; it is no sandbox for hostile code.
// For Go, the go command runs unguarded and starts each test binary through a
// wrapper, which is a copy of the running binary. Another runner is guarded whole.
package safetest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// run is one call of Run.
type run struct {
	Spec
	// dir is where the runner starts.
	dir    string
	root   *root.Root
	status guard.Status
	inputs policy.Inputs
	plan   plan
	// pinKeys gives each pinned file as the spec spells it, by rule.
	pinKeys map[string]map[string]string
}

// Run runs the tests and leaves nothing behind. Its error joins a
// [harness.IsolationError] for violations, a [harness.ConfigError] for a bad
// spec, a [harness.AppError] for a missing module or toolchain, and a
// [harness.SuiteError] for failed tests.
func Run(ctx context.Context, spec Spec) (err error) {
	if err := errors.Join(spec.Check(), spec.configErrors(root.CheckKeep())); err != nil {
		return err
	}
	r := &run{Spec: spec}
	if r.Repo, err = fspath.WorkDir(spec.Repo); err != nil {
		return r.configErrors(err)
	}
	if r.dir = r.Repo; r.Runner == nil {
		r.Runner = command.Supervised
	}
	if r.root, err = root.New(ctx, root.Options{App: "test", Checkout: r.Repo, Runner: r.Runner}); err != nil {
		return r.setupError("root", err)
	}
	var background errgroup.Group
	defer func() {
		keep := root.Keep(err != nil)
		if keep {
			r.notice("kept " + r.root.Path)
		}
		if failed := background.Wait(); failed != nil && ctx.Err() == nil {
			r.notice("sweep: " + failed.Error())
		}
		err = errors.Join(err, r.setupError("stop", r.root.Close(keep)))
	}()
	background.Go(func() error {
		_, err := root.Sweep(ctx, "")
		return err
	})

	var choosing errgroup.Group
	choosing.Go(func() (err error) {
		r.status, err = command.Choose(ctx, r.Guard)
		return r.configErrors(err)
	})
	var runner runner = &otherRunner{run: r}
	if len(r.Run) == 0 {
		runner = &goRunner{run: r}
	}
	err = errors.Join(runner.find(ctx), choosing.Wait())
	if err == nil {
		err = runner.prepare(ctx)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	return r.test(ctx, runner)
}

// runner is go test, or another.
type runner interface {
	// find learns what can be known before the guard's level is.
	find(context.Context) error
	prepare(context.Context) error
	// test gives what each guarded tree did, and how the runner itself failed.
	test(context.Context) ([]outcome, error)
	// lease is the entry that would give a violation's test a lease.
	lease(outcome, guard.Violation) string
}

func (r *run) test(ctx context.Context, runner runner) error {
	began := time.Now()
	r.tell(harness.Event{Kind: harness.StepBegan, Step: "test"})
	outcomes, err := runner.test(ctx)
	err = errors.Join(r.judge(outcomes, runner), err)
	r.tell(harness.Event{Kind: harness.StepEnded, Step: "test", Took: time.Since(began), Err: err})
	return err
}

// supervise runs the runner's own process.
func (r *run) supervise(ctx context.Context, cmd command.Cmd) (command.Result, error) {
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Tag, cmd.Hold = r.dir, r.Stdout, r.Stderr, uint64(r.root.Tag), r.root.Hold
	result, err := command.Run(ctx, r.Runner, cmd)
	switch {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case err != nil:
		return result, r.setupError("test", err)
	case result.Err() != nil:
		return result, &harness.SuiteError{App: r.Name, Err: fmt.Errorf("the tests failed: %w", result.Err())}
	}
	return result, nil
}

func (r *run) tell(e harness.Event) {
	if e.App = r.Name; r.Progress != nil {
		r.Progress(e)
	}
}

func (r *run) notice(text string) { r.tell(harness.Event{Kind: harness.Notice, Text: text}) }

// setupError blames the configuration for a fault in it, and else the step.
func (r *run) setupError(step string, err error) error {
	if err == nil || errors.As(err, new(*keyerr.Error)) {
		return r.configErrors(err)
	}
	return &harness.AppError{App: r.Name, Step: step, Err: err}
}

func (s Spec) configErrors(err error) error {
	var all []error
	keyerr.Each(err, func(key []string, err error) {
		all = append(all, &harness.ConfigError{App: s.Name, Key: key, Err: err})
	})
	return errors.Join(all...)
}
