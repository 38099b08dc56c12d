package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// A stack is the apps of one Start: the one that was asked for, and all that it needs.
type stack struct {
	// apps has each app after those it needs.
	apps []*instance
	// name is that of the app that was asked for.
	name string
	// artifacts is the directory for its logs and artifacts, or "".
	artifacts string
	// timeline is set once the logs are open, if there are several.
	timeline *logfile.Timeline
	// suiteShowedLogs is set once the failure of a suite has been reported with the timeline's tail.
	suiteShowedLogs atomic.Bool
	// layers are the parts of the stack that snapshots cover.
	layers []*layer
	// life ends when the stack begins to stop.
	life context.Context
	end  context.CancelCauseFunc

	// learning is set if a violation raises no alarm.
	learning bool
	alarms   alarms
	// died is closed when an app that was ready goes down.
	died     latch
	stopOnce sync.Once
	stopErr  error

	// held is set for a live stack and for a clone.
	held     *holder
	visitors visitors
	clones   clones

	// These keep calls to the caller's Progress and Log from overlapping.
	progressMu, logMu sync.Mutex
}

var errStopped = errors.New("the app has been stopped")

// newStack checks the specs against this machine. If it succeeds, the caller must start the stack.
func newStack(ctx context.Context, spec Spec) (*stack, error) {
	// An app's supervisor takes longer to start than all the preparations, so it comes first.
	specs := flatten(spec)
	runners, dismissals := make([]command.Runner, len(specs)), make([]func(), len(specs))
	for i, one := range specs {
		runners[i], dismissals[i] = one.Runner, func() {}
		if !one.isGroup() {
			runners[i], dismissals[i] = sandbox.StandBy(one.Runner, false, 0)
		}
	}
	settings, err := resolveAll(ctx, specs)
	var artifacts string
	if err == nil {
		artifacts, err = makeArtifactsDir(spec)
	}
	if err != nil {
		for _, dismiss := range dismissals {
			dismiss()
		}
		return nil, err
	}
	s := &stack{name: spec.Name, artifacts: artifacts}
	s.life, s.end = context.WithCancelCause(context.Background())
	byName := map[string]*instance{}
	for i, one := range settings {
		a := newInstance(s, one)
		a.launcher.runner, a.cleanups = runners[i], append(a.cleanups, dismissals[i])
		for _, need := range a.spec.Needs {
			a.needs = append(a.needs, byName[need.Name])
		}
		for _, need := range a.app.Needs() {
			a.app.info.NeedNames = append(a.app.info.NeedNames, need.Name())
		}
		byName[a.spec.Name] = a
		s.apps = append(s.apps, a)
	}
	return s, nil
}

// main is the app that was asked for.
func (s *stack) main() *instance { return s.apps[len(s.apps)-1] }

// label names an app so that it can be told from the same app in another stack: web/db for the db that web needs.
func (s *stack) label(app string) string {
	if app == s.name {
		return app
	}
	return s.name + "/" + app
}

// sweep cleans up after killed runs, whose apps may still hold ports. A failure to do so does not fail this run.
func (s *stack) sweep(ctx context.Context) {
	swept := map[string]bool{}
	for _, a := range s.apps {
		if swept[a.spec.Base] {
			continue
		}
		swept[a.spec.Base] = true
		if _, err := root.Base(a.spec.Base).Sweep(ctx, ""); err != nil && ctx.Err() == nil {
			s.main().progress.notice(err.Error())
		}
	}
}

// start makes all roots and leases all ports. It then starts every app at once, and each waits for those it needs.
// The first failure cancels the other starts and stops the stack.
func (s *stack) start(outer context.Context) error {
	s.sweep(outer)
	ctx, release := s.alarms.watch(outer)
	defer release()
	s.planSnapshots()
	s.each(ctx, (*instance).makeRoot)
	s.each(ctx, (*instance).markPartOfStack)
	s.followLogs()
	s.each(ctx, (*instance).start)
	if ctx.Err() == nil && !s.mustStop() {
		return nil
	}
	// The apps are stopped, so the result must never be nil.
	return cmp.Or(errors.Join(context.Cause(outer), s.stop(stopOptions{failed: true})), context.Cause(ctx))
}

// each does work for all apps at once, unless ctx has ended. A failure is recorded, and raises an alarm.
func (s *stack) each(ctx context.Context, work func(*instance, context.Context) error) {
	if ctx.Err() != nil {
		return
	}
	var all sync.WaitGroup
	for _, a := range s.apps {
		all.Go(func() { _ = a.fail(ctx, work(a, ctx)) })
	}
	all.Wait()
}

// directory describes the stack. The apps in ready have the URL that answered, and the others the one that is expected,
// so that the result does not depend on which app was quicker.
func (s *stack) directory(ready []*App) directory {
	apps := make([]appInfo, len(s.apps))
	for i, a := range s.apps {
		apps[i] = a.app.describe()
		if !slices.Contains(ready, a.app) {
			apps[i].BaseURL = a.spec.expectedURL(apps[i].Ports)
		}
	}
	return newDirectory(apps)
}

// appWentDown tells everyone who waits on the stack that one of its apps is down.
func (s *stack) appWentDown() {
	s.died.close()
	s.alarms.raise()
}

func (s *stack) prove(ctx context.Context) error {
	var errs []error
	for _, a := range s.apps {
		errs = append(errs, a.exclusively(ctx, a.prover.prove))
	}
	return errors.Join(errs...)
}

// err joins every crash, failed proof and violation so far.
func (s *stack) err() error {
	var errs []error
	for _, a := range s.apps {
		errs = append(errs, a.health.err())
	}
	return errors.Join(errs...)
}

// mustStop reports whether anything has happened that ends the run.
func (s *stack) mustStop() bool {
	return s.err() != nil && (!s.learning || slices.ContainsFunc(s.apps, func(a *instance) bool {
		return a.health.hasFailures()
	}))
}

type stopOptions struct {
	// prove asks for the last proof, if the caller has not made it.
	prove bool
	// failed says that the run failed for a reason that the stack does not know, which matters to Keep.
	failed bool
}

// stop ends each app before those it needs, and then removes or keeps the roots. Later calls return the same error.
func (s *stack) stop(o stopOptions) error {
	s.stopOnce.Do(func() {
		// This cancels any restart or proof, so the locks come free soon.
		s.end(errStopped)
		s.dismissVisitors()
		for _, a := range s.apps {
			a.busy <- struct{}{}
			defer func() { <-a.busy }()
		}
		if o.prove {
			for _, a := range s.apps {
				_ = a.prover.prove(context.Background()) // it has its own time limit, and err reports a failure
			}
		}
		// What the apps write while they stop would push the cause of a failure out of the tail.
		tail := s.timeline.Tail()
		if o.failed || s.err() != nil {
			s.saveScreenshots("")
		}
		for _, a := range slices.Backward(s.apps) {
			a.stop()
			a.desktop.stop()
		}
		s.timeline.Close()
		s.stopErr = s.err()
		if tail != "" && (s.stopErr != nil || o.failed && !s.suiteShowedLogs.Load()) {
			s.main().progress.emit(Event{Kind: LogTail, Text: tail})
		}
		s.stopErr = errors.Join(s.stopErr, s.saveArtifacts())
		failed := o.failed || s.stopErr != nil
		for _, a := range slices.Backward(s.apps) {
			s.stopErr = errors.Join(s.stopErr, a.release(failed))
		}
	})
	return s.stopErr
}
