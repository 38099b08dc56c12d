package stack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/layer"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// This file has the methods of control.Host that act on a stack that is up.

// Apps implements control.Handle.
func (s *Stack) Apps() []plan.Info { return s.members.Load().infos() }

// member returns an app that a request names. The app may have been removed while the request was on its way.
func (s *Stack) member(name string) (*app.App, error) {
	if a := s.app(name); a != nil {
		return a, nil
	}
	return nil, &event.ConfigError{App: name, Err: control.ErrRemoved}
}

// Env implements control.Handle.
func (s *Stack) Env(_ context.Context, name string) (environ.Vars, error) {
	a, err := s.member(name)
	if err != nil {
		return nil, err
	}
	return a.Env(), nil
}

// Err implements control.Handle.
func (s *Stack) Err() error {
	var errs []error
	for _, a := range s.All() {
		errs = append(errs, a.Err())
	}
	return errors.Join(append(errs, s.databases.err())...)
}

// Died implements control.Handle.
func (s *Stack) Died() <-chan struct{} { return s.died.channel() }

// Watch implements control.Handle.
func (s *Stack) Watch(ctx context.Context) (context.Context, func()) { return s.alarms.watch(ctx) }

// Log implements control.Host.
func (s *Stack) Log(name string) string {
	const most = 1 << 20
	a := s.app(name)
	if a == nil {
		return ""
	}
	log := a.Log()
	end := log.End()
	return log.Masked(max(0, end-most), end)
}

// Sandbox implements control.Handle. It waits for a start or a reset that is under way.
func (s *Stack) Sandbox(ctx context.Context, name string) (box control.Sandbox, err error) {
	err = s.locked(ctx, func(context.Context) error {
		a, err := s.member(name)
		if err == nil {
			box = a.Sandbox()
		}
		return err
	})
	return box, err
}

// Advise implements control.Handle.
func (s *Stack) Advise(_ context.Context, name string, violations []guard.Violation) (advised []guard.Violation) {
	box := cmp.Or(s.app(name), s.main()).Box
	for _, v := range violations {
		advised = append(advised, box.Advise(v, box.Cell.Dir))
	}
	return advised
}

// SuiteFailed implements control.Handle.
func (s *Stack) SuiteFailed(_ context.Context, suite string) string {
	s.tailShown.Store(true)
	s.errShown.Store(s.Err() != nil)
	s.saveScreenshots(suite)
	return s.timeline.Load().Tail()
}

// Prove implements control.Handle.
func (s *Stack) Prove(ctx context.Context) error { return s.locked(ctx, s.proveAll) }

func (s *Stack) proveAll(ctx context.Context) error {
	var errs []error
	for _, a := range s.All() {
		errs = append(errs, a.Prove(ctx))
	}
	return errors.Join(errs...)
}

// standFor returns an app or, for a group, each server and worker after those that it needs. The app may be nil.
func (m *members) standFor(named *app.App) []*app.App {
	return m.filter(func(a *app.App) bool {
		if named != nil && named.Plan.Kind == plan.Group {
			return a.Plan.StaysUp() && named.Needs(a)
		}
		return a == named
	})
}

// withNamed does work under the lock on the apps that a name stands for.
func (s *Stack) withNamed(ctx context.Context, name string, work func(context.Context, []*app.App) error) error {
	return s.locked(ctx, func(ctx context.Context) error {
		named, err := s.member(name)
		if err != nil {
			return err
		}
		return work(ctx, s.members.Load().standFor(named))
	})
}

// Restart implements control.Handle.
func (s *Stack) Restart(ctx context.Context, name string, rebuild bool) error {
	if rebuild && s.isLive() { // new code may need its migrations
		return s.Converge(ctx, control.Convergence{Restart: name}, nil)
	}
	return s.withNamed(ctx, name, func(ctx context.Context, apps []*app.App) error {
		return s.restartEach(ctx, apps, rebuild)
	})
}

func (s *Stack) restartEach(ctx context.Context, apps []*app.App, rebuild bool) error {
	for _, a := range apps {
		if err := s.recovering([]*app.App{a}, func() error { return s.restart(ctx, a, rebuild) }); err != nil {
			return err
		}
	}
	return nil
}

// Halt implements control.Handle. It fails the run if an app has to be killed, and so may have lost data.
func (s *Stack) Halt(ctx context.Context, name string) error {
	return s.withProcesses(ctx, name, func(ctx context.Context, apps []*app.App) error {
		return s.stopEach(apps, func(a *app.App) error {
			if a.Info().Halted {
				return nil
			}
			_ = a.Prove(ctx) // the last proof will pass over the app; Err reports a failure
			err := a.Halt(ctx)
			a.Record(err)
			return err
		})
	})
}

// stopEach is StopEach for work that can fail.
func (s *Stack) stopEach(apps []*app.App, work func(*app.App) error) error {
	errs := make([]error, len(apps))
	s.StopEach(apps, func(a *app.App) { errs[slices.Index(apps, a)] = work(a) })
	return errors.Join(errs...)
}

// Resume implements control.Handle.
func (s *Stack) Resume(ctx context.Context, name string) error {
	return s.withProcesses(ctx, name, func(ctx context.Context, apps []*app.App) error {
		return s.restartEach(ctx, slices.DeleteFunc(apps, isUp), false)
	})
}

// withProcesses is withNamed for work that a job is not fit for.
func (s *Stack) withProcesses(ctx context.Context, name string, work func(context.Context, []*app.App) error) error {
	return s.withNamed(ctx, name, func(ctx context.Context, apps []*app.App) error {
		if len(apps) == 1 && apps[0].Plan.Kind == plan.Job {
			err := errors.New("a job has no process to stop or start; restart runs it again")
			return &event.ConfigError{App: name, Err: err}
		}
		return work(ctx, apps)
	})
}

// isUp reports whether an app has booted and, unless it is a job or a group, still runs.
func isUp(a *app.App) bool {
	process, _ := a.Running()
	return a.State() == app.Ready && (process != nil || !a.Plan.StaysUp())
}

// restart fails the run if it leaves the app down.
func (s *Stack) restart(ctx context.Context, a *app.App, rebuild bool) (err error) {
	if rebuild {
		before := a.State()
		if err = a.Rebuild(ctx); err != nil && a.State() == before {
			return err // the app is as it was
		}
	}
	if err == nil {
		// A violation of the process that is being stopped must not cancel the boot.
		err = a.Restart(ctx, s.alarms.watch)
	}
	if err == nil {
		return a.Prove(ctx)
	}
	if event.ExitCode(err) == 1 {
		err = &event.AppError{App: a.Plan.Name, Step: "restart", Err: err}
	}
	if s.life.Err() == nil {
		a.Record(err)
		s.appWentDown()
	}
	if errors.Is(err, control.ErrAlarm) {
		return s.Err()
	}
	return err
}

// Reset implements control.Handle.
func (s *Stack) Reset(ctx context.Context) error { return s.locked(ctx, s.resetStep) }

func (s *Stack) resetStep(ctx context.Context) error {
	return s.Progress().Step(ctx, "reset", func(step *event.Step) error {
		return s.recovering(s.All(), func() error { return s.reset(event.WithoutSteps(ctx), step) })
	})
}

func (s *Stack) reset(outer context.Context, step *event.Step) error {
	// An input may have changed since the start. Until the apps stop, an error leaves the stack as it is.
	if err := s.refreshLayers(outer); err != nil {
		return err
	}
	_ = s.proveAll(outer) // the reset would hide a path that has strayed since the last proof; Err reports that

	var inPlace, restarted []*app.App
	for _, a := range s.All() {
		if s.resetsInPlace(a) {
			inPlace = append(inPlace, a)
			continue
		}
		restarted = append(restarted, a)
		if !a.Plan.StaysUp() && layer.Of(s.layers, a).Image() != nil {
			continue // the snapshot holds the job's work
		}
		// A supervisor that is missing starts up during the stop. Resets come in series, so each prepares the next.
		a.StandBy()
		defer a.StandBy()
	}
	s.isHalfReset = true
	s.databases.reset()
	s.main().Record(s.closeSetAside())
	step.WaitFor("the apps to stop")
	s.StopEach(restarted, func(a *app.App) { a.Record(a.Discard()) })
	step.WaitFor("")
	for _, a := range s.All() {
		a.Record(a.SaveArtifacts()) // the reset or the next suite may replace them
	}

	ctx, release := s.alarms.watch(outer)
	defer release()
	var layers []*layer.Layer
	err := s.restoreBuilds(ctx, restarted)
	if err == nil {
		layers, err = layer.ForReset(ctx, s.layers, inPlace)
	}
	if err == nil {
		settle := func(l *layer.Layer) error { return l.Settle(ctx) }
		err = s.bringUp(ctx, layers, settle, func(a *app.App, image *snapshot.Image) error {
			if slices.Contains(inPlace, a) {
				return a.ResetInPlace(ctx)
			}
			return a.Start(ctx, image)
		})
	}
	s.isHalfReset = err != nil
	return s.failedToBoot("reset", err)
}

// failedToBoot fails the run after work that has stopped apps, and could not boot them all again. err may be nil.
func (s *Stack) failedToBoot(step string, err error) error {
	if err == nil || s.life.Err() != nil {
		return err
	}
	if !errors.Is(err, control.ErrAlarm) {
		s.main().Record(&event.AppError{App: s.plan.Name, Step: step, Err: err})
	}
	s.appWentDown()
	return s.Err()
}

func (s *Stack) refreshLayers(ctx context.Context) error {
	for _, l := range s.layers {
		if err := l.Refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// restoreBuilds undoes what stopped apps have written to their builds' output, which is part of a snapshot's key.
func (s *Stack) restoreBuilds(ctx context.Context, apps []*app.App) error {
	anyRestored := false
	for _, a := range apps {
		restored, err := a.RestoreBuild(ctx)
		if err != nil {
			return s.fail(ctx, a, err)
		}
		anyRestored = anyRestored || restored
	}
	if !anyRestored {
		return nil
	}
	return s.refreshLayers(ctx)
}

// resetsInPlace reports whether a reset runs the app's own command. That cannot bring back an app that is down, or give
// it the data of a new snapshot. No other app stays up while one is made either, as its writes would get into it.
func (s *Stack) resetsInPlace(a *app.App) bool {
	return a.Plan.Reset.IsSet() && isUp(a) &&
		!slices.ContainsFunc(s.layers, func(l *layer.Layer) bool { return l.Image() == nil })
}

// recovering does work that boots apps again. If that succeeds in a detached stack, their earlier crashes are
// forgotten: the developer has mended the cause, and goes on with the same stack. Violations are never forgotten.
func (s *Stack) recovering(apps []*app.App, work func() error) error {
	if !s.options.Detached {
		return work()
	}
	earlier := make([][]error, len(apps))
	for i, a := range apps {
		earlier[i] = slices.DeleteFunc(a.Crashes(), isOfDisplay)
	}
	if err := work(); err != nil {
		s.recordLeftStopped(apps)
		return err
	}
	for i, a := range apps {
		a.Forget(earlier[i])
	}
	s.reopenIfMended()
	return nil
}

// reopenIfMended makes the stack count as alive again, if no crash is left.
func (s *Stack) reopenIfMended() {
	s.died.reopenUnless(func() bool {
		return slices.ContainsFunc(s.All(), func(a *app.App) bool { return len(a.Crashes()) > 0 })
	})
}

// isOfDisplay reports whether a failure is that of a display's server, which no restart or reset starts again.
func isOfDisplay(err error) bool {
	failure, ok := errors.AsType[*event.AppError](err)
	return ok && failure.Step == "display"
}

// recordLeftStopped gives a failure to each app that is down only because another failed. Without one, a restart of
// that other app would make the stack look healthy.
func (s *Stack) recordLeftStopped(apps []*app.App) {
	for _, a := range apps {
		isLeft := a.Plan.StaysUp() && a.State() != app.Ready && !a.Info().Halted
		if s.life.Err() == nil && isLeft && len(a.Crashes()) == 0 {
			step, why := "boot", "it was stopped for a change that failed; correct that, and run scratch up -d again"
			if s.isHalfReset {
				step, why = "reset", "it was stopped for a reset that failed; reset again"
			}
			a.Record(&event.AppError{App: a.Plan.Name, Step: step, Err: errors.New(why)})
		}
	}
}

// A latch is a channel that can be closed any number of times, and replaced by an open one.
type latch struct {
	mu      sync.Mutex
	current chan struct{}
	closed  bool
}

func (l *latch) channel() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		l.current = make(chan struct{})
		if l.closed {
			close(l.current)
		}
	}
	return l.current
}

func (l *latch) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && l.current != nil {
		close(l.current)
	}
	l.closed = true
}

// reopenUnless asks under the lock, so that a close at the same time is not lost.
func (l *latch) reopenUnless(stayClosed func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed && !stayClosed() {
		l.current, l.closed = nil, false
	}
}
