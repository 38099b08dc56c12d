// Package safetest runs unit tests in a built environment under the guard, and
// names the test behind each violation.
//
// It guards trusted tests against accidents; it is no sandbox for hostile code.
// For Go, the go command runs unguarded and starts each test binary through a
// wrapper, which is a copy of the running binary. Another runner is guarded whole.
package safetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/gotest"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// Run runs the tests and leaves nothing behind. Its error joins a
// [harness.IsolationError] for violations, a [harness.ConfigError] for a bad
// spec or for Go packages with no test to run, a [harness.AppError] for a missing module or toolchain, and a
// [harness.SuiteError] for failed tests.
func Run(ctx context.Context, spec Spec) (err error) {
	if err := spec.Check(); err != nil {
		return err
	}
	spec.Progress = oneAtATime(spec.Progress)
	settings, err := spec.sandboxSpec()
	if err != nil {
		return spec.configErrors(err)
	}
	box := sandbox.New(ctx, settings)
	defer func() { err = errors.Join(err, spec.setupError("stop", box.Close(err != nil))) }()
	if err := box.MakeRoot(ctx); err != nil {
		return spec.setupError("root", err)
	}

	var sweep errgroup.Group
	sweep.Go(func() error {
		_, err := settings.Base.Sweep(ctx, "")
		return err
	})
	defer func() {
		if err := sweep.Wait(); err != nil && ctx.Err() == nil {
			spec.notice("sweep: " + err.Error())
		}
	}()

	box.StandBy()
	r := spec.newRunner(box)
	err = spec.prepare(ctx, box, r)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	return spec.test(ctx, box, r)
}

// HasGoTests reports whether the directory repo holds a test file of a Go module, outside those that go skips.
func HasGoTests(repo string) bool { return gotest.HasTests(repo) }

// A runner is go test, or another program that runs tests.
type runner interface {
	// find checks the runner's settings against this machine, and returns what it needs in the sandbox.
	find(context.Context) (sandbox.Additions, error)
	// prepare readies the runner's commands, once the sandbox is built.
	prepare() error
	// run runs them. Its result is that of a command that failed, if one did.
	run(context.Context) (command.Result, error)
	// follow shows violations as they happen, where the sandbox does not see them itself.
	follow() (stop func())
	// collect adds to the report what the tests did. failure is how the command failed, if it did; collect returns
	// that or a more exact error.
	collect(ctx context.Context, r *report, result command.Result, failure error) error
}

func (s Spec) newRunner(box *sandbox.Sandbox) runner {
	if len(s.Run) > 0 {
		return &otherRunner{spec: s, box: box}
	}
	return &goRunner{spec: s, box: box}
}

func (s Spec) sandboxSpec() (sandbox.Spec, error) {
	keep, keepErr := root.Keep(s.Keep).OrVariable()
	repo, repoErr := fspath.WorkDir(s.Repo)
	implied := guard.Standard
	if len(s.Lease)+len(s.Programs) > 0 {
		implied = guard.Strict
	}
	name := cmp.Or(string(s.Policy), os.Getenv("SCRATCH_POLICY"), string(implied))
	strictness, policyErr := guard.ParseStrictness(name)
	if policyErr != nil {
		policyErr = fmt.Errorf("SCRATCH_POLICY: %w", policyErr) // Check has passed the field
	}
	return sandbox.Spec{
		Name: "test", App: s.Name, Repo: repo, Test: true, Base: root.Base(s.Base), Keep: keep,
		Env: s.Env, Pass: s.Pass, Toolchains: s.Toolchains, Guard: s.Guard, Allow: s.Allow, Ignore: s.Ignore,
		Sources: s.Sources, Programs: s.Programs, Runner: s.Runner, Notice: s.notice,
		Strictness: strictness, Learn: s.Learn,
		Fallback: s.Fallback, Hooked: s.canBeHooked(),
		OnViolation: func(v guard.Violation, first bool) {
			if first {
				s.violated(v)
			}
		},
	}, errors.Join(keepErr, repoErr, policyErr)
}

// prepare builds the sandbox, so that every bad setting shows before any test runs.
func (s Spec) prepare(ctx context.Context, box *sandbox.Sandbox, r runner) error {
	additions, findErr := r.find(ctx)
	status, levelErr := box.Level()
	if levelErr == nil && s.Learn && !status.Can().Report {
		levelErr = fmt.Errorf("nothing can be learned at guard level %s, which names no access: %s", status.Level,
			status.Why)
	}
	if err := errors.Join(s.setupError("root", findErr), s.configErrors(levelErr)); err != nil {
		return err
	}
	if err := box.Build(ctx, additions); err != nil {
		return s.setupError("root", err)
	}
	s.emit(harness.Event{Kind: harness.Guarded, Guard: status, Exceptions: box.Exceptions, Policy: box.Spec.Strictness})
	return s.setupError("root", r.prepare())
}

// test runs the runner, and reports on it.
func (s Spec) test(ctx context.Context, box *sandbox.Sandbox, r runner) error {
	began := time.Now()
	s.emit(harness.Event{Kind: harness.StepBegan, Step: "test"})
	stopFollowing := r.follow()
	result, err := r.run(ctx)
	stopFollowing()
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = s.setupError("test", err)
	case result.Err() != nil:
		err = &harness.SuiteError{App: s.Name, Err: fmt.Errorf("the tests failed: %w", result.Err())}
	}
	found := &report{spec: s, box: box}
	err = r.collect(ctx, found, result, err)
	found.emitLists()
	err = errors.Join(found.err(), err)
	s.emit(harness.Event{Kind: harness.StepEnded, Step: "test", Took: time.Since(began), Err: err})
	return err
}
