package stack

import (
	"cmp"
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
		if err == nil {
			if err = s.prepare(ctx, d, c); err == nil && !ignoreCaller() {
				err = context.Cause(caller)
			}
			if err != nil {
				err = errors.Join(err, d.abandon())
			}
		}
		if err != nil {
			s.Progress().Notice("the stack stays as it was, without the changes")
			return err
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
		name := settings[i].Plan.Name
		old := cmp.Or(s.app(name), s.setAside[name])
		if old == nil {
			config.Spare = app.NewSpare(settings[i].Plan, 0)
			return settings[i].New(config)
		}
		successor := old.Successor(settings[i], config)
		d.changes[successor] = app.Change{}
		return successor
	})
	d.removed = s.members.Load().filter(func(a *app.App) bool { return d.byName[a.Plan.Name] == nil })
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
		return &event.ConfigError{App: c.Restart, Err: control.ErrRemoved}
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
	if err := cmp.Or(errors.Join(refusals...), d.checkBoots(ctx, c)); err != nil || !d.differs() {
		return err
	}
	for a := range d.changes {
		if err := a.PreparePolicy(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkBoots finds the boots that are sure to fail, before any app is stopped.
func (d *draft) checkBoots(ctx context.Context, c control.Convergence) error {
	boots := d.appsToBoot(c)
	apps := d.filter(func(a *app.App) bool { return boots[a.Plan.Name] || d.changes[a].IsOutdated() })
	for _, a := range apps {
		if err := a.CheckProgram(ctx); err != nil && !needsAJobOf(a, apps) { // the job may make the program
			return err
		}
		halted := d.filter(func(need *app.App) bool {
			return a.Needs(need) && need.Info().Halted && !boots[need.Plan.Name]
		})
		if a.Plan.Kind == plan.Job && len(halted) > 0 && !c.Reset {
			err := fmt.Errorf("the job must run again, but %s is stopped; run scratch start %[1]s", halted[0].Plan.Name)
			return &event.ConfigError{App: a.Plan.Name, Err: err}
		}
	}
	return nil
}

func needsAJobOf(a *app.App, apps []*app.App) bool {
	return slices.ContainsFunc(apps, func(need *app.App) bool { return need.Plan.Kind == plan.Job && a.Needs(need) })
}

func onlyAReset(p *plan.App, changed string) error {
	text := changed + " has changed, and only a reset can apply that; run scratch reset, which discards all data"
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
		s.StopEach(s.All(), func(a *app.App) {
			if successor := d.byName[a.Plan.Name]; successor == nil || d.changes[successor].IsOutdated() {
				a.Stop()
			}
		})
		if err := s.adopt(d); err != nil {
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
	// A job that is removed stays ready, so that it does not run again if it comes back.
	isStopped := func(a *app.App) bool { return isBooted(a) || slices.Contains(d.removed, a) && a.Plan.StaysUp() }
	losses := s.stopEach(s.members.Load().filter(isStopped), func(a *app.App) error { return a.StopForChange(ctx) })
	err := s.adopt(d)
	apps := s.members.Load().filter(isBooted)
	if err == nil {
		err = s.bootEach(ctx, apps)
	}
	if err != nil {
		s.recordLeftStopped(s.All())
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
		case slices.Contains(named, a), c.Start && !isUp(a):
			boots[a.Plan.Name] = true
		case !a.Info().Halted:
			boots[a.Plan.Name] = d.changes[a].IsOutdated() || a.State() != app.Ready || isNeeded && !isUp(a)
		}
	}
	return boots
}

// explain says why each app boots again, and which stay down.
func (d *draft) explain(boots map[string]bool) {
	for _, a := range d.graph.nodes {
		switch name, changed := a.Plan.Name, d.changes[a].Program; {
		case a.Info().Halted && !boots[name]:
			a.Progress.Notice("it stays stopped until scratch start " + name)
		case changed != "":
			explainChange(a, changed)
		case a.State() == app.Ready && boots[name] && !isUp(a):
			a.Progress.Notice("it has crashed, and boots again")
		}
	}
	for _, a := range d.removed {
		a.Progress.Notice("it is no longer part of the stack, so it stops; its data stays until a reset")
	}
}

func explainChange(a *app.App, changed string) {
	switch {
	case a.Plan.Kind == plan.Job:
		a.Progress.Notice(changed + " has changed, so it runs again, on the data as it is")
	case hasOwnInit(a.Plan):
		a.Progress.Notice(changed + " has changed, so it restarts; only a reset runs its init again")
	default:
		a.Progress.Notice(changed + " has changed, so it restarts")
	}
}

// adopt makes the draft's apps the members, unless nothing differs. The apps that were removed, and those whose
// successor is out of date, must have no process.
func (s *Stack) adopt(d *draft) error {
	if !d.differs() {
		return d.abandon()
	}
	joined := d.filter(func(a *app.App) bool { return s.app(a.Plan.Name) == nil })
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
		a.SetAside()
		s.setAside[a.Plan.Name] = a
		errs = append(errs, s.unpublish(a))
	}
	for _, a := range joined {
		delete(s.setAside, a.Plan.Name)
		a.Box.Root.AwaitJanitor()
		errs = append(errs, s.publish(a))
	}
	return errors.Join(errs...)
}

// closeSetAside removes the roots of the apps that have left the stack.
func (s *Stack) closeSetAside() (err error) {
	for _, a := range s.setAside {
		a.Shutdown()
		err = errors.Join(err, a.Close(false))
	}
	clear(s.setAside)
	return err
}

// bootEach boots apps that are down, and runs jobs, each after those that it needs. A new app gets no snapshot, because
// the data of the others has moved on. Any other app also boots again if a job rewrites a file that it has read.
func (s *Stack) bootEach(outer context.Context, apps []*app.App) error {
	ctx, release := s.alarms.watch(outer)
	defer release()
	return s.Up(ctx, s.All(), func(ctx context.Context, a *app.App) error {
		if !slices.Contains(apps, a) {
			if a.State() != app.Ready || !needsAJobOf(a, apps) {
				return nil
			}
			changed := a.ChangedFile()
			if changed == "" {
				return nil
			}
			explainChange(a, changed)
			if err := a.StopForChange(ctx); err != nil {
				return err
			}
		}
		if a.State() == app.Prepared { // its first boot has failed, perhaps halfway through its seed
			if err := a.Discard(); err != nil {
				return err
			}
		}
		ranBefore := a.Plan.Kind == plan.Job && a.State() == app.Stopped
		err := a.Start(ctx, nil)
		if err != nil && ranBefore && ctx.Err() == nil {
			a.Progress.Notice("if it fails because of what it did earlier, run scratch reset, which discards all data")
		}
		return err
	})
}
