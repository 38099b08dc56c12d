package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/layer"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// A stack converges in two halves. The first makes a draft beside the running apps: it compiles the plan, leases ports,
// builds, and compares each app with what it was started from. Any error up to there leaves the stack as it was.
// The second half stops what is out of date, makes the draft's apps the members, and boots what is down.

// A draft holds the members that a stack would have after it has converged.
type draft struct {
	*members
	// changes has an entry for each successor. The other apps of the draft are new.
	changes map[*app.App]app.Change
	// removed are the present members that have no successor.
	removed []*app.App
}

// Converge implements control.Handle. The end of ctx cancels only the first half.
func (s *Stack) Converge(caller context.Context, c control.Convergence, progress func(event.Event)) error {
	if !s.isLive() { // it lasts only as long as the run that has built it
		switch {
		case c.Reset:
			return s.Reset(context.WithoutCancel(caller))
		case c.Restart != "":
			return s.Restart(context.WithoutCancel(caller), c.Restart, true)
		}
		return nil
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(caller))
	defer cancel(nil)
	ignoreCaller := context.AfterFunc(caller, func() { cancel(context.Cause(caller)) })
	defer ignoreCaller()
	return s.locked(ctx, func(ctx context.Context) error {
		defer s.listen(progress)()
		if s.isHalfReset && !c.Reset {
			err := errors.New("a reset that failed has left the data incomplete; reset again")
			return errors.Join(s.Err(), &event.AppError{App: s.plan.Name, Step: "reset", Err: err})
		}
		d, err := s.newDraft(ctx, c.CallerEnv)
		if err != nil {
			return err
		}
		if err = s.prepare(ctx, d, c); err == nil && !ignoreCaller() {
			err = context.Cause(caller)
		}
		if err != nil {
			return errors.Join(err, d.abandon())
		}
		return s.apply(ctx, d, c)
	})
}

// listen passes the steps and notices of the stack to progress, which may be nil, until stop is called.
func (s *Stack) listen(progress func(event.Event)) (stop func()) {
	s.listener.Store(new(func(e event.Event) {
		switch e.Kind {
		case event.StepBegan, event.StepWaiting, event.StepEnded, event.Notice:
			if progress != nil {
				progress(e)
			}
		}
	}))
	return func() { s.listener.Store(nil) }
}

// newDraft reads the plan again, and checks it against this machine.
func (s *Stack) newDraft(ctx context.Context, callerEnv []string) (_ *draft, err error) {
	main := s.members.Load().plan
	if s.options.Reload != nil {
		if main, err = s.options.Reload(callerEnv); err != nil {
			return nil, err
		}
	}
	settings, registries, err := resolve(ctx, main.Stack())
	if err != nil {
		return nil, err
	}
	if repo := s.main().Box.Spec.Repo; main.Name != s.plan.Name || settings[len(settings)-1].Repo != repo {
		err := fmt.Errorf("the stack is that of %s in %s, and cannot become another's", s.plan.Name, repo)
		return nil, &event.ConfigError{App: main.Name, Err: err}
	}
	d := &draft{changes: map[*app.App]app.Change{}}
	d.members = s.assemble(ctx, main, settings, registries, func(i int, config app.Config) *app.App {
		old := s.app(settings[i].Plan.Name)
		if old == nil {
			config.Spare = app.NewSpare(settings[i].Plan, 0)
			return settings[i].New(config)
		}
		successor := old.Successor(settings[i], config)
		d.changes[successor] = app.Change{}
		return successor
	})
	d.removed = slices.DeleteFunc(slices.Clone(s.All()), func(a *app.App) bool { return d.byName[a.Plan.Name] != nil })
	return d, nil
}

func (d *draft) isNew(a *app.App) bool {
	_, isSuccessor := d.changes[a]
	return !isSuccessor
}

// differs reports whether the stack needs the draft's members. An app that is added or removed changes the main app.
func (d *draft) differs() bool {
	return slices.ContainsFunc(d.graph.nodes, func(a *app.App) bool { return d.changes[a].Any })
}

// abandon gives up all that the draft has acquired.
func (d *draft) abandon() (err error) {
	for _, a := range d.graph.nodes {
		if d.isNew(a) {
			err = errors.Join(err, a.Close(false))
		} else {
			a.Abandon()
		}
	}
	return err
}

// prepare is the rest of the first half.
func (s *Stack) prepare(ctx context.Context, d *draft, c control.Convergence) error {
	if c.Restart != "" && d.byName[c.Restart] == nil {
		return &event.ConfigError{App: c.Restart, Err: errors.New("the app is no longer part of the stack's config")}
	}
	for _, a := range d.graph.nodes {
		err := a.Open(ctx, d.registries[a])
		if err == nil && d.isNew(a) {
			err = a.Progress.Classify(ctx, "root", s.connect(a))
		}
		if err != nil {
			return err
		}
	}
	builds, building := errgroup.WithContext(ctx)
	for _, group := range app.GroupBuilds(d.graph.nodes) {
		builds.Go(func() error { return app.Build(building, group) })
	}
	if err := builds.Wait(); err != nil {
		return err
	}
	var refusals []error
	for _, a := range d.graph.nodes {
		if d.isNew(a) {
			continue
		}
		change, err := a.Compare(ctx)
		if err != nil {
			return a.Progress.Classify(ctx, "root", err)
		}
		if d.changes[a] = change; change.Data != "" && !c.Reset {
			refusals = append(refusals, onlyAReset(a.Plan, change.Data))
		}
	}
	if len(refusals) > 0 || !d.differs() {
		return errors.Join(refusals...)
	}
	for a := range d.changes {
		if err := a.PreparePolicy(ctx); err != nil {
			return err
		}
	}
	return nil
}

func onlyAReset(p *plan.App, changed string) error {
	text := changed + " has changed, and only a reset can apply that, so the stack was left as it was. " +
		"Run scratch reset, which discards the stack's data"
	if hasOwnInit(p) {
		text += ". Unlike init, a build or a job can run again without that"
	}
	return &event.ConfigError{App: p.Name, Err: errors.New(text)}
}

func hasOwnInit(p *plan.App) bool {
	return slices.ContainsFunc(p.Init, func(c plan.Command) bool { return !c.OfSoftware })
}

// apply is the second half.
func (s *Stack) apply(ctx context.Context, d *draft, c control.Convergence) error {
	if c.Reset {
		if err := s.adopt(d, func(a *app.App) bool { return d.changes[a].IsOutdated() }); err != nil {
			return s.failedToBoot("reset", err)
		}
		return s.resetStep(ctx)
	}
	boots := d.appsToBoot(c)
	d.explain(boots)
	if s.options.Detached {
		_ = s.Err() // it records any crash that has just happened
		for _, a := range d.graph.nodes {
			if c.Start || boots[a.Plan.Name] { // an error of this attempt must not repeat those of earlier ones
				a.Forget(slices.DeleteFunc(a.Crashes(), isOfDisplay))
			}
		}
	}
	isBooted := func(a *app.App) bool { return boots[a.Plan.Name] }
	losses := s.stopKeepingData(ctx, isBooted)
	err := s.adopt(d, isBooted)
	apps := slices.DeleteFunc(slices.Clone(s.All()), func(a *app.App) bool { return !isBooted(a) })
	if err == nil {
		err = s.bootEach(ctx, apps)
	}
	if err != nil {
		s.recordLeftStopped(apps)
		return s.failedToBoot("boot", err)
	}
	s.reopenIfMended()
	return losses
}

// appsToBoot names the apps that must boot, and the jobs that must run.
func (d *draft) appsToBoot(c control.Convergence) map[string]bool {
	boots, named := map[string]bool{}, d.standFor(d.byName[c.Restart])
	for _, a := range slices.Backward(d.graph.nodes) { // each after those that need it
		isNeeded := slices.ContainsFunc(d.graph.nodes, func(user *app.App) bool {
			return boots[user.Plan.Name] && user.Plan.Kind != plan.Group && user.Needs(a)
		})
		switch {
		case slices.Contains(named, a), (c.Start || isNeeded) && !isUp(a):
			boots[a.Plan.Name] = true
		case !a.Info().Halted:
			boots[a.Plan.Name] = d.changes[a].IsOutdated() || a.State() != app.Ready
		}
	}
	return boots
}

// explain says why each app boots again, and which stay down.
func (d *draft) explain(boots map[string]bool) {
	for _, a := range d.graph.nodes {
		p, changed := a.Plan, d.changes[a].Program
		switch {
		case a.Info().Halted && !boots[p.Name]:
			a.Progress.Notice("it stays stopped until scratch start " + p.Name)
		case changed == "":
			if a.State() == app.Ready && boots[p.Name] && !isUp(a) {
				a.Progress.Notice("it has crashed, and boots again")
			}
		case p.Kind == plan.Job:
			a.Progress.Notice(changed + " has changed, so it runs again, on the data as it is")
		case hasOwnInit(p):
			a.Progress.Notice(changed + " has changed, so it restarts; only a reset runs its init again")
		default:
			a.Progress.Notice(changed + " has changed, so it restarts")
		}
	}
	for _, a := range d.removed {
		a.Progress.Notice("it is no longer part of the stack, so it ends, and its data with it")
	}
}

// stopKeepingData stops some members. It records and returns the error of each that may have lost data.
func (s *Stack) stopKeepingData(ctx context.Context, which func(*app.App) bool) error {
	all := s.All()
	errs := make([]error, len(all))
	s.StopEach(all, func(a *app.App) {
		if which(a) {
			err := a.StopForChange(ctx)
			a.Record(err)
			errs[slices.Index(all, a)] = err
		}
	})
	return errors.Join(errs...)
}

// adopt makes the draft's apps the members, unless nothing differs. It first stops the apps that were removed, and
// those whose successor is out of date.
func (s *Stack) adopt(d *draft, isOutdated func(successor *app.App) bool) error {
	if !d.differs() {
		return d.abandon()
	}
	s.StopEach(s.All(), func(a *app.App) {
		if successor := d.byName[a.Plan.Name]; successor == nil {
			a.Shutdown()
		} else if isOutdated(successor) {
			a.Stop()
		}
	})
	var errs []error
	for a, change := range d.changes {
		errs = append(errs, a.TakeOver(change.Data != ""))
	}
	s.members.Store(d.members)
	s.mergeLogs()
	s.databases.reset()
	for _, l := range s.layers {
		l.Close()
	}
	s.layers = layer.Plan(s)
	for _, a := range d.removed {
		keyerr.Each(a.Err(), func(_ []string, err error) {
			if errors.As(err, new(*event.IsolationError)) { // a violation is never forgotten
				s.main().Record(err)
			}
		})
		errs = append(errs, a.Close(false))
	}
	for _, a := range s.All() {
		if d.isNew(a) {
			a.Box.Root.AwaitJanitor()
			errs = append(errs, s.publish(a))
		}
	}
	return errors.Join(errs...)
}

// bootEach boots apps that are down, and runs jobs, each after those that it needs. A new app gets no snapshot, because
// the data of the others has moved on.
func (s *Stack) bootEach(outer context.Context, apps []*app.App) error {
	ctx, release := s.alarms.watch(outer)
	defer release()
	return s.Up(ctx, apps, func(ctx context.Context, a *app.App) error {
		if a.State() == app.Prepared { // its first boot has failed, perhaps halfway through its seed
			if err := a.Discard(); err != nil {
				return err
			}
		}
		ranBefore := a.Plan.Kind == plan.Job && a.State() == app.Stopped
		err := a.Start(ctx, nil)
		if err != nil && ranBefore && ctx.Err() == nil {
			a.Progress.Notice("if the job fails because of what it did earlier, run scratch reset")
		}
		return err
	})
}
