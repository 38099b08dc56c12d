// Package stack runs an app with all that it needs. It sets the order of their transitions, with one walk of their
// graph and under one lock, and is the control.Handle of a stack that this process runs.
//
// Of the packages that run a stack it imports all but suite.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/layer"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
	"github.com/scratchkit/scratchkit/ports"
)

// Options says how a stack runs.
type Options struct {
	// Learn lets the apps go on past a violation. It also turns snapshots off, so that every command runs.
	Learn bool
	// Held is set for a stack that stays until it is told to go down. Detached is as in harness.UpOptions.
	Held, Detached bool
	// Reload, if set, returns the plan that a held stack converges to. callerEnv is as in control.Convergence.
	Reload func(callerEnv []string) (*plan.App, error)
	// Quiet turns off the apps' Progress and Log, for a stack that runs beside another whose apps have the same names.
	Quiet bool
	// CannotRedirect is set if a client of the stack runs under a guard that cannot redirect fixed ports.
	CannotRedirect bool
	// ForTests is set if the stack serves only tests, so that its roots can go in memory.
	ForTests bool
	// OnBoot, if set, is called when the process of the main app has started for the first time.
	OnBoot func()

	// siblings are the identities of a clone's roots. A clone reports to nobody, as its apps have the same names.
	siblings []root.Identity
	// origin is the stack that a clone was made of. dataOf is set if only the data of that app is wanted of the clone.
	origin *Stack
	dataOf string
}

// StartForTests is harness.Start with Options.ForTests. It takes a harness.Spec, and returns the *harness.App with its
// stack. Package harness sets it, for package harnesstest.
var StartForTests func(spec any) (app any, _ *Stack, _ error)

// A Stack is an app, called its main app, and all that it needs.
type Stack struct {
	// plan is the one that the stack was started with. members has the present one.
	plan    *plan.App
	options Options
	members atomic.Pointer[members]
	// reporter and logMu keep the calls to the caller from overlapping.
	reporter event.Reporter
	logMu    sync.Mutex
	// listener, if set, also gets the events: it tells the client that has asked the stack to converge.
	listener atomic.Pointer[func(event.Event)]
	// layers are the parts of the stack that snapshots cover.
	layers []*layer.Layer
	// artifacts is the directory for logs and artifacts, or "".
	artifacts string
	// timeline merges the logs, if there are several.
	timeline atomic.Pointer[logfile.Timeline]

	// lock is held during the start and during each restart, reset, proof and stop.
	// It is a channel so that a wait can end.
	lock chan struct{}
	// isHalfReset is set from when a reset gives up the data until one succeeds.
	isHalfReset bool
	// setAside holds, by name, the apps that the plan no longer has. They keep their data until a reset, because they
	// may come back, as with a switch to another branch and back.
	setAside map[string]*app.App
	// life ends when the stack begins to stop.
	life context.Context
	end  context.CancelCauseFunc
	// stopErr is set within stopping.
	stopping sync.Once
	stopErr  error

	alarms alarms
	// died is closed when an app that was ready goes down.
	died latch
	// tailShown is set once a suite has shown the merged logs, and errShown if an app had failed by then.
	tailShown, errShown atomic.Bool
	visitors            visitors
	clones              clones
	databases           databases
}

// members are the apps of one plan. They never change: a stack that converges gets new members.
type members struct {
	plan   *plan.App
	graph  graph[*app.App]
	byName map[string]*app.App
	// registries holds the port registry of each app's repo.
	registries      map[*app.App]*ports.Registry
	holdsFixedPorts bool
}

func (m *members) infos() []plan.Info {
	infos := make([]plan.Info, len(m.graph.nodes))
	for i, a := range m.graph.nodes {
		infos[i] = a.Info()
	}
	return infos
}

// filter returns some of the apps, each after those that it needs.
func (m *members) filter(keep func(*app.App) bool) []*app.App {
	return slices.DeleteFunc(slices.Clone(m.graph.nodes), func(a *app.App) bool { return !keep(a) })
}

// New checks a plan against this machine. If it succeeds, the caller must start the stack.
func New(ctx context.Context, main *plan.App, o Options) (*Stack, error) {
	plans := main.Stack()
	spares := make([]app.Spare, len(plans))
	for i, p := range plans {
		spares[i] = app.NewSpare(p, 0)
	}
	s := &Stack{plan: main, options: o, reporter: event.NewReporter("", nil), lock: make(chan struct{}, 1)}
	settings, registries, err := resolve(ctx, plans)
	if err == nil {
		s.artifacts, err = makeArtifactsDir(main)
	}
	if err != nil {
		for _, spare := range spares {
			spare.Dismiss()
		}
		return nil, err
	}
	s.setAside = map[string]*app.App{}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.members.Store(s.assemble(ctx, main, settings, registries, func(i int, config app.Config) *app.App {
		config.Spare = spares[i]
		return settings[i].New(config)
	}))
	return s, nil
}

// assemble returns the members of a plan. settings and registries are from resolve, and i is an index of both.
func (s *Stack) assemble(
	ctx context.Context, main *plan.App, settings []app.Settings, registries []*ports.Registry,
	newApp func(i int, config app.Config) *app.App,
) *members {
	m := &members{plan: main, byName: map[string]*app.App{}, registries: map[*app.App]*ports.Registry{}}
	plans, o := main.Stack(), s.options
	fixed, hold := main.FixedPorts(), o.CannotRedirect || needsRealPorts(ctx, main)
	if o.dataOf != "" { // its clients use the DSN of a copy, so only an app that fills it could dial a fixed port
		hold = len(fixed) > 0 && !redirects(ctx, main) && slices.ContainsFunc(plans, func(p *plan.App) bool {
			return p.Kind != plan.Group && slices.Contains(p.NeedNames(), o.dataOf)
		})
	}
	m.holdsFixedPorts = hold && len(fixed) > 0
	for i, p := range plans {
		config := s.configure(p)
		config.Holder, config.Peers = s.label(p.Name)+" in "+settings[i].Repo, m.infos
		config.FixedPorts, config.HoldFixedPorts = fixed, hold
		if o.siblings != nil {
			config.Identity = o.siblings[i]
		}
		a := newApp(i, config)
		var needs []*app.App
		for _, need := range p.Needs {
			needs = append(needs, m.byName[need.Name])
		}
		m.byName[p.Name], m.registries[a] = a, registries[i]
		m.graph.add(a, needs)
	}
	return m
}

// HoldsFixedPorts reports whether the stack leases its fixed ports themselves, so that only one copy of it can run on
// the machine.
func (s *Stack) HoldsFixedPorts() bool { return s.members.Load().holdsFixedPorts }

// needsRealPorts reports whether a stack has fixed ports that the guard cannot redirect, for one of its apps or for a
// suite of its main app.
func needsRealPorts(ctx context.Context, main *plan.App) bool {
	isUnguarded := func(s plan.Suite) bool { return s.Unguarded }
	return len(main.FixedPorts()) > 0 && (slices.ContainsFunc(main.Suites, isUnguarded) || !redirects(ctx, main))
}

// redirects reports whether the guard of every app of a stack can redirect ports.
func redirects(ctx context.Context, main *plan.App) bool {
	return !slices.ContainsFunc(main.Stack(), func(p *plan.App) bool {
		status, _ := command.Choose(ctx, p.Guard) // the app reports an error when it builds its policy
		return !status.RedirectsPorts
	})
}

// resolve reports all that can be refused before anything starts. An error that several apps share is given once.
func resolve(ctx context.Context, plans []*plan.App) (all []app.Settings, registries []*ports.Registry, _ error) {
	var errs event.ErrorSet
	preflight := app.NewPreflight(plans)
	for _, p := range plans {
		_, baseErr := p.Base.Make()
		errs.Add(event.ConfigErrors("", baseErr))
		settings, err := preflight.Check(ctx, p)
		if err == nil && baseErr == nil {
			settings, err = settings.WithPassword(ctx)
		}
		keyerr.Each(err, func(_ []string, err error) { errs.Add(err) })
		registry, err := ports.Find(settings.Repo)
		errs.Add(event.ConfigErrors("", err))
		all, registries = append(all, settings), append(registries, registry.For(settings.Repo, portNames(plans)))
	}
	return all, registries, errors.Join(errs...)
}

// configure connects an app to the stack.
func (s *Stack) configure(p *plan.App) app.Config {
	c := app.Config{Live: s.isLive(), ArtifactsDir: s.artifacts, OnDown: s.appWentDown, OnViolation: func() {
		if !s.options.Learn {
			s.alarms.raise()
		}
	}}
	c.ForTests = s.options.ForTests
	if p == s.plan {
		c.OnBoot = s.options.OnBoot
	}
	if s.options.Quiet || s.options.siblings != nil {
		c.Progress = s.reporter.Beside(p.Name, nil)
		return c
	}
	c.Progress = s.reporter.Beside(p.Name, func(e event.Event) {
		if p.Progress != nil {
			p.Progress(e)
		}
		if listen := s.listener.Load(); listen != nil {
			(*listen)(e)
		}
	})
	if p.Log != nil {
		c.Log = func(text []byte) error {
			s.logMu.Lock()
			defer s.logMu.Unlock()
			_, err := p.Log.Write(text)
			return err
		}
	}
	return c
}

// makeArtifactsDir makes the directory for the artifacts of one stack, or returns "" if none are wanted.
// It takes a name that is free, so that stacks which run side by side or in turn overwrite nothing.
// It is as private as the roots that its files come from.
func makeArtifactsDir(main *plan.App) (string, error) {
	given, setting := main.ArtifactsDir, "ArtifactsDir"
	if given == "" {
		given, setting = os.Getenv("SCRATCH_ARTIFACTS"), "SCRATCH_ARTIFACTS"
	}
	if given == "" {
		return "", nil
	}
	parent, err := filepath.Abs(given)
	if err == nil {
		err = os.MkdirAll(parent, 0o755)
	}
	for n, name := 2, main.Name; err == nil; n, name = n+1, main.Name+"-"+strconv.Itoa(n) {
		dir := filepath.Join(parent, name)
		if err = os.Mkdir(dir, 0o700); err == nil {
			return dir, nil
		} else if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return "", &event.ConfigError{Err: fmt.Errorf("%s must be a folder that can be written: %w", setting, err)}
}

// app returns an app by its name. It is nil if the stack has converged to a plan without that app.
func (s *Stack) app(name string) *app.App { return s.members.Load().byName[name] }

func (s *Stack) main() *app.App { return s.app(s.plan.Name) }

// isLive reports whether the stack outlasts edits, and so can converge. A clone is held too, but only by a suite.
func (s *Stack) isLive() bool { return s.options.Held && s.options.origin == nil }

// Progress is the reporter of the main app.
func (s *Stack) Progress() event.Reporter { return s.main().Progress }

// label names an app so that it can be told from the same app in another stack: web/db for the db that web needs.
func (s *Stack) label(name string) string {
	if name == s.plan.Name || s.options.ForTests && s.plan.Kind == plan.Group { // that group is not the user's
		return name
	}
	return s.plan.Name + "/" + name
}

// All implements layer.Stack.
func (s *Stack) All() []*app.App { return s.members.Load().graph.nodes }

// Up implements layer.Stack. An alarm must end ctx.
func (s *Stack) Up(ctx context.Context, apps []*app.App, work func(context.Context, *app.App) error) error {
	s.members.Load().graph.up(apps, func(a *app.App) {
		if ctx.Err() == nil {
			_ = s.fail(ctx, a, work(ctx, a)) // ctx has it
		}
	})
	return context.Cause(ctx)
}

// StopEach implements layer.Stack.
func (s *Stack) StopEach(apps []*app.App, work func(*app.App)) {
	s.members.Load().graph.down(apps, work)
}

// fail records an error of an app and raises an alarm, unless the error only says that ctx has ended.
// It then returns the cause of that end, so that no caller records the error again. An alarm must end ctx.
func (s *Stack) fail(ctx context.Context, a *app.App, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() == nil || !errors.Is(err, context.Cause(ctx)) {
		a.Record(err)
		s.alarms.raise()
	}
	return context.Cause(ctx)
}

// appWentDown tells everyone who waits on the stack that one of its apps is down.
func (s *Stack) appWentDown() {
	s.died.close()
	s.alarms.raise()
}

// locked does work while nothing else changes the stack. Stopping the stack cancels it.
func (s *Stack) locked(ctx context.Context, work func(context.Context) error) error {
	stopped := &event.AppError{App: s.plan.Name, Step: "control", Err: control.ErrStopped}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(stopped) })()
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
	}
	if s.life.Err() != nil {
		return stopped
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return work(ctx)
}

// Start takes every app to ready and proven. The first failure cancels the other starts, and stops the stack.
func (s *Stack) Start(ctx context.Context) error {
	return s.startOrStop(ctx, func(ctx context.Context) error { return s.start(ctx, (*app.App).Start) })
}

// Prepare is the first half of Start: it runs the builds, and finds or makes the snapshots. If it finds them all, no
// app has run. Boot is the second half.
func (s *Stack) Prepare(ctx context.Context) error {
	wait := func(*app.App, context.Context, *snapshot.Image) error { return nil }
	return s.startOrStop(ctx, func(ctx context.Context) error { return s.start(ctx, wait) })
}

// Boot takes every app of a prepared stack to ready and proven.
func (s *Stack) Boot(ctx context.Context) error {
	return s.startOrStop(ctx, func(ctx context.Context) error {
		return s.Up(ctx, s.All(), func(ctx context.Context, a *app.App) error {
			return a.Start(ctx, layer.Of(s.layers, a).Image())
		})
	})
}

// CheckRoom returns an error if the stack's roots are in memory, and that has filled up. It is for a stack that is
// never stopped: Stop reports the same after a failure.
func (s *Stack) CheckRoom() error { return s.main().Box.Root.CheckRoom() }

// Version identifies the data and the programs that a prepared stack boots with. See [layer.Version].
func (s *Stack) Version(ctx context.Context) (version, whyNot string, _ error) {
	return layer.Version(ctx, s, s.layers)
}

func (s *Stack) startOrStop(outer context.Context, start func(context.Context) error) error {
	var cause error
	err := s.locked(outer, func(locked context.Context) error {
		ctx, release := s.alarms.watch(locked)
		defer release()
		err := start(ctx)
		if failure := s.Err(); err == nil && failure != nil && (!s.options.Learn || event.HasFailure(failure)) {
			err = failure
		}
		if cause = context.Cause(locked); err != nil {
			s.end(control.ErrStopped) // so that a call which waits for the lock finds no half-started stack
		}
		return err
	})
	if err == nil {
		if s.options.Held { // whoever is told that the stack is up may kill this process at once
			for _, a := range s.All() {
				a.Box.Root.AwaitJanitor()
			}
		}
		return nil
	}
	return cmp.Or(errors.Join(cause, s.Stop(false, true)), err)
}

func (s *Stack) start(ctx context.Context, boot func(*app.App, context.Context, *snapshot.Image) error) error {
	s.sweep(ctx)
	// All ports are leased first, because each app gets the addresses of all.
	m := s.members.Load()
	m.graph.walk(s.All(), nil, func(a *app.App) { _ = s.fail(ctx, a, a.Open(ctx, m.registries[a])) })
	for _, a := range s.All() {
		if ctx.Err() == nil {
			_ = s.fail(ctx, a, a.Progress.Classify(ctx, "root", s.connect(a)))
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.mergeLogs()
	if !s.options.Learn {
		s.layers = slices.DeleteFunc(layer.Plan(s), func(l *layer.Layer) bool {
			return !slices.ContainsFunc(l.Apps, s.starts)
		})
	} else if err := s.main().Box.CanLearn(); err != nil {
		return s.fail(ctx, s.main(), event.ConfigErrors(s.plan.Name, keyerr.At(err, "guard")))
	}
	// The builds need no order, so each runs while the apps that it needs boot.
	built := map[*app.App]func() error{}
	var builds sync.WaitGroup
	defer builds.Wait()
	for _, group := range app.GroupBuilds(s.All()) {
		build := sync.OnceValue(func() error { return s.fail(ctx, group[0], app.Build(ctx, group)) })
		for _, a := range group {
			built[a] = build
		}
		if slices.ContainsFunc(group, s.starts) {
			builds.Go(func() { _ = build() }) // ctx has its failure
		}
	}
	settle := func(l *layer.Layer) error {
		for _, a := range l.Apps {
			if err := built[a](); err != nil {
				return err
			}
		}
		if err := l.Refresh(ctx); err != nil {
			return err
		}
		return l.Settle(ctx)
	}
	return s.bringUp(ctx, s.layers, settle, func(a *app.App, image *snapshot.Image) error {
		if !s.starts(a) {
			return nil
		}
		if err := built[a](); err != nil {
			return err
		}
		return boot(a, ctx, image)
	})
}

// bringUp settles the layers, and calls start for each app after those that it needs, with its snapshot if it has one.
// An app that no layer covers waits for all layers, because what it writes to another app must not get into a snapshot.
func (s *Stack) bringUp(
	ctx context.Context, layers []*layer.Layer,
	settle func(*layer.Layer) error, start func(*app.App, *snapshot.Image) error,
) error {
	settled := map[*layer.Layer]func() error{}
	var settling sync.WaitGroup
	defer settling.Wait()
	for _, l := range layers {
		once := sync.OnceValue(func() error { return s.fail(ctx, l.Owner, settle(l)) })
		settled[l] = once
		settling.Go(func() { _ = once() }) // ctx has its failure
	}
	return s.Up(ctx, s.All(), func(_ context.Context, a *app.App) error {
		own := layer.Of(layers, a)
		for _, l := range layers {
			if own != nil && l != own {
				continue
			}
			if err := settled[l](); err != nil {
				return err
			}
		}
		return start(a, own.Image())
	})
}

// sweep cleans up after killed runs, whose apps may still hold ports. A failure to do so does not fail this run.
func (s *Stack) sweep(ctx context.Context) {
	swept := map[root.Base]bool{}
	for _, a := range s.All() {
		if base := a.Plan.Base; !swept[base] {
			swept[base] = true
			if _, err := base.Sweep(ctx, ""); err != nil && ctx.Err() == nil {
				s.Progress().Notice(err.Error())
			}
		}
	}
}

// connect opens an app's control socket, and marks its root so that a listing can tell stacks apart.
func (s *Stack) connect(a *app.App) error {
	stop, err := control.Serve(s, a.Plan.Name, a.Info().Control)
	if err != nil {
		return err
	}
	a.Defer(stop)
	if a == s.main() {
		return s.announce()
	}
	return a.Box.Root.SetPartOf(s.main().Box.Root)
}

// mergeLogs starts to note the order in which the apps write. The errors of a single app hold its log's tail.
func (s *Stack) mergeLogs() {
	var sources []logfile.Source
	for _, a := range s.All() {
		sources = append(sources, logfile.Source{Name: a.Plan.Name, File: a.Log()})
	}
	var timeline *logfile.Timeline
	if len(sources) > 1 {
		timeline = logfile.NewTimeline(sources)
	}
	s.timeline.Swap(timeline).Close()
}

// DropEarlierLogs keeps the output of each app's earlier boots out of the merged logs that a failure shows.
func (s *Stack) DropEarlierLogs() { s.timeline.Load().DropEarlierBoots() }

// Stop ends each app before those that it needs, and then removes or keeps the roots. Later calls return the same
// error. lastProof proves the apps first. failed says that the run failed for a reason that the stack does not know.
func (s *Stack) Stop(lastProof, failed bool) error {
	s.stopping.Do(func() {
		s.end(control.ErrStopped) // this cancels whatever holds the lock
		allLeft := s.dismissVisitors()
		s.lock <- struct{}{}
		defer func() { <-s.lock }()
		if !allLeft {
			// A visitor may have been suspended. Its command must not outlive the root.
			for _, a := range s.All() {
				a.Defer(func() { _, _ = proc.Tag(a.Info().Tag).End() })
			}
		}
		s.stopErr = s.stopApps(lastProof, failed)
	})
	return s.stopErr
}

func (s *Stack) stopApps(lastProof, failed bool) error {
	if lastProof {
		_ = s.proveAll(context.Background()) // each proof has its own time limit, and Err reports a failure
	}
	// What the apps write while they stop would push the cause of a failure out of the tail.
	timeline := s.timeline.Load()
	tail := timeline.Tail()
	if failed || s.Err() != nil {
		s.saveScreenshots("")
	}
	s.StopEach(s.All(), (*app.App).Shutdown)
	timeline.Close()
	err := s.Err()
	if tail != "" && (err != nil && !s.errShown.Load() || failed && !s.tailShown.Load()) {
		s.Progress().Emit(event.Event{Kind: event.LogTail, Text: tail})
	}
	if s.artifacts != "" {
		for _, a := range s.All() {
			err = errors.Join(err, a.SaveLog(), a.SaveArtifacts())
		}
		s.Progress().Notice("logs and artifacts are in " + s.artifacts)
	}
	failed = failed || err != nil
	err = errors.Join(err, s.closeSetAside())
	for _, a := range slices.Backward(s.All()) {
		err = errors.Join(err, a.Close(failed))
	}
	return err
}

func (s *Stack) saveScreenshots(suite string) {
	for _, a := range s.All() {
		a.SaveScreenshot(suite)
	}
}
