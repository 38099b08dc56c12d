package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// A group is the apps of one Start: the one asked for, and all that it needs.
type group struct {
	// apps has each app after those it needs.
	apps []*instance
	// life ends when the group starts to stop.
	life context.Context
	end  context.CancelCauseFunc

	keep     root.Keep
	alarms   alarms
	died     chan struct{}
	dieOnce  sync.Once
	stopOnce sync.Once
	stopErr  error

	// These keep calls to the caller's Progress and Log from overlapping.
	progress, logging sync.Mutex
}

var errStopped = errors.New("the app has been stopped")

// plan settles all that can be refused before anything starts.
func plan(spec Spec) (*group, error) {
	g := &group{died: make(chan struct{})}
	g.life, g.end = context.WithCancelCause(context.Background())
	if spec.Runner == nil {
		spec.Runner = command.Supervised
	}
	g.add(spec)
	_, err := Base()
	keep, keepErr := root.Keep("").OrVariable()
	g.keep = keep
	errs := []error{err, configErrors("", keepErr)}
	for _, a := range g.apps {
		errs = append(errs, a.settle())
	}
	return g, errors.Join(errs...)
}

func (g *group) add(spec Spec) *instance {
	if i := slices.IndexFunc(g.apps, func(a *instance) bool { return a.spec.Name == spec.Name }); i >= 0 {
		return g.apps[i]
	}
	a := newInstance(g, spec)
	for _, need := range spec.Needs {
		if need.Repo == "" {
			need.Repo = spec.Repo
		}
		if need.Runner == nil {
			need.Runner = spec.Runner
		}
		if need.Progress == nil {
			need.Progress = spec.Progress
		}
		a.needs = append(a.needs, g.add(need))
	}
	g.apps = append(g.apps, a)
	return a
}

func (g *group) main() *instance { return g.apps[len(g.apps)-1] }

// sweep clears up after killed runs, whose apps may still hold ports. Its failure is not this run's.
func (g *group) sweep(ctx context.Context) {
	for _, a := range g.apps {
		go a.level() //nolint:errcheck // trying the guard takes a process, so it starts now; furnish reads the result
	}
	if _, err := root.Base("").Sweep(ctx, ""); err != nil && ctx.Err() == nil {
		g.main().emit(Event{Kind: Notice, Text: err.Error()})
	}
}

// start starts every app at once; each waits for those it needs. The first
// failure ends the rest, and the group is then stopped.
func (g *group) start(outer context.Context) error {
	ctx, release := g.alarms.watch(outer)
	defer release()
	var all sync.WaitGroup
	for _, a := range g.apps {
		all.Go(func() {
			if err := a.start(ctx); err == nil {
				close(a.up)
			} else if ctx.Err() == nil || !errors.Is(err, context.Cause(ctx)) {
				a.record(err)
				g.alarms.raise()
			}
		})
	}
	all.Wait()
	if ctx.Err() == nil && g.err() == nil {
		return nil
	}
	// The apps are stopped, so the result must never be nil.
	return cmp.Or(errors.Join(context.Cause(outer), g.stop(true)), context.Cause(ctx))
}

func (a *instance) awaitNeeds(ctx context.Context) error {
	for _, need := range a.needs {
		select {
		case <-need.up:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (g *group) prove(ctx context.Context) error {
	var errs []error
	for _, a := range g.apps {
		errs = append(errs, a.exclusively(ctx, a.prove))
	}
	return errors.Join(errs...)
}

// err joins every death, failed proof and violation so far.
func (g *group) err() error {
	var errs []error
	for _, a := range g.apps {
		errs = append(errs, a.err())
	}
	return errors.Join(errs...)
}

// stop ends each app before those it needs, and then removes or keeps the roots.
func (g *group) stop(failed bool) error {
	g.stopOnce.Do(func() {
		g.end(errStopped)
		for _, a := range slices.Backward(g.apps) {
			a.stop()
		}
		g.stopErr = g.err()
		keep := g.keep.Applies(failed || g.stopErr != nil)
		for _, a := range slices.Backward(g.apps) {
			g.stopErr = errors.Join(g.stopErr, a.release(keep))
		}
	})
	return g.stopErr
}

// allNeeds lists the apps that this one needs, directly or not.
func (a *instance) allNeeds() []*instance {
	all := []*instance{a}
	for i := 0; i < len(all); i++ {
		for _, need := range all[i].needs {
			if !slices.Contains(all, need) {
				all = append(all, need)
			}
		}
	}
	return all[1:]
}
