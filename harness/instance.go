package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/snapshot"
)

// An instance is one app that this process runs. It holds the app's parts, and sets the order of their work.
type instance struct {
	stack *stack
	spec  Spec
	needs []*instance
	app   *App
	// up is closed once the app is ready and proven.
	up chan struct{}
	// built is closed once an app that a snapshot covers has its build and its variables.
	built chan struct{}
	// busy is a lock that is held during a restart, a reset, a proof or the stop.
	// It is a channel so that a wait can end.
	busy chan struct{}

	box      *sandbox.Sandbox
	progress *reporter
	ports    *portLeases
	homes    homeList
	logs     *logs
	launcher *launcher
	health   *health
	server   *server
	// desktop is set, with the root, for an app that has a display.
	desktop *desktop
	// prover is set once the root is prepared.
	prover *prover
	// dir is set by rootDir.
	dir *snapshot.Dir
	// dismissSpare is set by standBy.
	dismissSpare func()
	// cleanups run in reverse order, before the root is removed.
	cleanups []func()
}

func newInstance(s *stack, set settings) *instance {
	spec := set.spec
	a := &instance{stack: s, spec: spec, homes: set.homes, up: make(chan struct{}), busy: make(chan struct{}, 1)}
	a.built = make(chan struct{})
	a.app = &App{local: a, info: appInfo{Name: spec.Name, Group: spec.isGroup()}}
	a.progress = &reporter{app: spec.Name, receive: spec.Progress, mu: &s.progressMu}

	boxSpec := set.sandboxSpec()
	boxSpec.Notice = a.progress.notice
	boxSpec.OnViolation = func(v guard.Violation, first bool) {
		if first {
			a.progress.emit(Event{Kind: Violated, Violation: v})
		}
		if !s.learning {
			s.alarms.raise()
		}
	}
	a.box = sandbox.New(context.Background(), boxSpec)

	a.ports = &portLeases{registry: set.registry, holder: s.label(spec.Name) + " in " + set.repo}
	a.logs = new(logs)
	a.launcher = &launcher{spec: spec, box: a.box, logs: a.logs, runner: spec.Runner, progress: a.progress}
	a.launcher.withheld = a.withheldFromService
	a.health = &health{app: spec.Name, box: a.box, logs: a.logs, progress: a.progress, onDown: s.appWentDown}
	a.server = &server{spec: spec, app: a.app, launcher: a.launcher, health: a.health, logs: a.logs}
	a.server.progress, a.server.onFailedStart = a.progress, func() { a.saveScreenshot("") }
	return a
}

// start takes the app from an empty root to ready and proven. Whatever it acquires, stop and release give up.
func (a *instance) start(ctx context.Context) error {
	if l := layerOf(a.stack.layers, a); l != nil {
		return l.startApp(ctx, a)
	}
	err := runStages(ctx, a.build, a.awaitNeeds, a.awaitSnapshots, a.prepareRoot, a.runInit, a.boot, a.prove)
	if err == nil {
		close(a.up)
	}
	return err
}

// runStages runs stages in order, until one fails or ctx ends.
func runStages(ctx context.Context, stages ...func(context.Context) error) error {
	for _, stage := range stages {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// build first works out the app's Env, which the build gets too. That is done again afterwards, as the build may
// install a toolchain's files.
func (a *instance) build(ctx context.Context) error {
	if err := a.progress.classify(ctx, "root", a.openRoot(ctx), ""); err != nil {
		return err
	}
	if len(a.spec.Build) > 0 && len(a.spec.Env) > 0 {
		if err := a.progress.classify(ctx, "root", a.buildEnvWith(ctx, nil), ""); err != nil {
			return err
		}
	}
	return build(ctx, a.spec, a.box, a.stack.directory(nil), a.logs, a.progress, a.box.Private(buildDir))
}

func (a *instance) runInit(ctx context.Context) error { return a.launcher.runInit(ctx, a.progress) }

// boot starts a server or a worker and waits until it is ready, or runs a job to its end.
func (a *instance) boot(ctx context.Context) error {
	name := "boot"
	switch {
	case a.spec.isGroup():
		return nil
	case a.spec.Kind == Job:
		name = "job"
	}
	return a.progress.step(ctx, name, func(s *step) error { return a.server.start(ctx, s) })
}

func (a *instance) prove(ctx context.Context) error { return a.prover.prove(ctx) }

// makeRoot makes the root, leases the ports and opens the logs.
func (a *instance) makeRoot(ctx context.Context) error {
	return a.progress.step(ctx, "root", func(s *step) (err error) {
		if err := a.box.MakeRoot(ctx); err != nil {
			return err
		}
		if err := a.box.CheckExec(); err != nil {
			a.progress.notice(err.Error()) // the app may well run none
		}
		info := &a.app.info
		info.Root, info.Log = a.box.Root.Path, a.box.Private(appLogFile)
		info.Tag = uint64(a.box.Root.Tag)
		s.result = info.Root
		if info.Ports, err = a.ports.lease(ctx, a.spec, a.progress); err != nil {
			return err
		}
		info.BaseURL = a.spec.expectedURL(info.Ports)
		*info = a.spec.withLogin(*info)
		info.DSN, _ = a.spec.expandDSN(*info) // Check has passed
		if err := a.box.Root.SetPorts(info.Ports); err != nil {
			return err
		}
		if err := a.writeLoginFiles(); err != nil {
			return err
		}
		a.cleanups = append(a.cleanups, a.logs.close)
		if err := a.logs.open(a.spec, a.box, &a.stack.logMu); err != nil {
			return err
		}
		return a.openDesktop()
	})
}

// markPartOfStack lets a listing tell the roots of stacks that run side by side apart.
func (a *instance) markPartOfStack(ctx context.Context) error {
	if a == a.stack.main() {
		return nil
	}
	return a.progress.classify(ctx, "root", a.box.Root.SetPartOf(a.stack.main().box.Root), "")
}

func (a *instance) awaitNeeds(ctx context.Context) error {
	for _, need := range a.needs {
		if err := await(ctx, need.up); err != nil {
			return err
		}
	}
	return nil
}

// prepareRoot makes the root ready for the app's first process. The order matters: variables name the homes,
// templates use the variables, fixtures may put links on the way to a home, and the policy needs the final paths.
func (a *instance) prepareRoot(ctx context.Context) error {
	return a.progress.classify(ctx, "root", runStages(ctx, a.buildEnv, a.furnish, a.buildPolicy), "")
}

// openRoot does what a root needs only once: it locates the homes and opens the control socket.
func (a *instance) openRoot(ctx context.Context) error {
	homes, err := a.homes.locate(ctx, a.box)
	if err != nil {
		return err
	}
	control, err := serveControl(a.stack.life, a.app, a.box, a.up)
	if err != nil {
		return err
	}
	a.app.update(func(info *appInfo) { info.Homes, info.Control = homes, control.path })
	a.cleanups = append(a.cleanups, control.close)
	return nil
}

// furnish fills a root that has only its scratch home.
func (a *instance) furnish(ctx context.Context) error {
	if err := copyFixtures(ctx, a.spec, a.box, a.progress); err != nil {
		return err
	}
	return a.finishRoot(ctx)
}

// finishRoot makes the named homes and the working directory, and gives the root to the app's account.
func (a *instance) finishRoot(context.Context) error {
	if err := a.homes.create(a.box); err != nil {
		return err
	}
	if err := makeDirInRoot(a.spec, a.box); err != nil {
		return err
	}
	// The marker stays the caller's. The account gets the logs, because a write to /dev/stdout opens them again.
	private := a.box.Private
	return a.box.Spec.Account.Give(private(buildDir), private(appLogFile), private(probeLogFile), a.box.Root.Path)
}

func (a *instance) buildEnv(ctx context.Context) error { return a.buildEnvWith(ctx, a.app.Needs()) }

// buildEnvWith takes the apps that are known to be ready.
func (a *instance) buildEnvWith(ctx context.Context, ready []*App) (err error) {
	if a.box.Dir, err = a.spec.dirOutsideRoot(a.box.Spec.Repo); err != nil {
		return err
	}
	if err := os.MkdirAll(a.box.Private(buildDir), 0o700); err != nil {
		return err
	}
	vars, _ := a.spec.variables(a.facts(ready)) // Check has passed
	a.box.Spec.Pass = without(a.spec.Pass, vars)
	if err := a.box.BuildEnv(ctx, sandbox.Additions{Vars: vars}); err != nil {
		return err
	}
	a.app.update(func(info *appInfo) { info.OwnEnv = a.spec.ownEnv(a.box.Vars) })
	return nil
}

// buildPolicy also starts the app's display, which is under the same guard and must be there for its first command.
func (a *instance) buildPolicy(ctx context.Context) error {
	executables, err := a.launcher.executables()
	if err != nil {
		return err
	}
	add := sandbox.Additions{Own: a.homes.paths(inShared), Given: a.homes.paths(inGiven), Executables: executables}
	if err := a.box.BuildPolicy(add); err != nil {
		return err
	}
	if err := checkCanLearn(a.box.Cell.Status); err != nil && a.stack.learning && a == a.stack.main() {
		return keyerr.At(err, "guard")
	}
	p := &a.box.Cell.Policy
	p.Ports, p.Probes = slices.Sorted(maps.Values(a.app.info.Ports)), slices.Concat(p.Probes, a.spec.displayProbes())
	p.PeerTags = []uint64{uint64(a.box.Root.Tag)}
	for _, peer := range a.stack.apps {
		if peer != a {
			p.PeerTags = append(p.PeerTags, uint64(peer.box.Root.Tag))
			p.Peers = slices.AppendSeq(p.Peers, maps.Values(peer.app.info.Ports))
			p.PeerRoots = append(p.PeerRoots, peer.app.Root())
		}
	}
	a.prover = &prover{
		spec: a.spec, app: a.app, health: a.health, progress: a.progress, rules: proofRules(a.spec, a.box, a.homes),
	}
	if !a.spec.isGroup() { // it runs nothing, so nothing is proven about it
		a.progress.emit(Event{Kind: Guarded, Guard: a.box.Cell.Status, Exceptions: a.box.Exceptions})
	}
	return a.desktop.start(ctx)
}

// facts takes the apps that are known to be ready.
func (a *instance) facts(ready []*App) facts {
	return facts{
		self: a.app.describe(), stack: a.stack.directory(ready), repo: a.box.Spec.Repo, build: a.box.Private(buildDir),
	}
}

// exclusively does work while no other restart, proof or stop is under way. Stopping the stack cancels it.
func (a *instance) exclusively(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.stack.life, func() { cancel(errStopped) })()
	select {
	case a.busy <- struct{}{}:
		defer func() { <-a.busy }()
	case <-ctx.Done():
	}
	if err := cmp.Or(context.Cause(a.stack.life), context.Cause(ctx)); err != nil {
		return fmt.Errorf("%s: %w", a.spec.Name, err)
	}
	return work(ctx)
}

// restart keeps the root and the ports. A restart that fails leaves the app down, and so fails the run.
func (a *instance) restart(outer context.Context) error {
	err := a.progress.step(outer, "restart", func(s *step) error {
		s.waitFor("the app to stop")
		a.server.stop()
		ctx, release := a.stack.alarms.watch(outer)
		defer release()
		return a.server.start(ctx, s)
	})
	if err == nil {
		return a.prover.prove(outer)
	}
	if ExitCode(err) == 1 {
		err = &AppError{App: a.spec.Name, Step: "restart", Err: err}
	}
	if a.stack.life.Err() == nil {
		a.health.record(err)
		a.stack.appWentDown()
	}
	if errors.Is(err, errAlarm) {
		return a.stack.err()
	}
	return err
}

// stop ends the app's processes. The caller holds busy.
func (a *instance) stop() {
	if a.health.current() == nil {
		return
	}
	_ = a.progress.step(context.Background(), "stop", func(*step) error {
		a.server.stop()
		return nil
	})
}

// release removes or keeps the root, and only then gives up the ports.
func (a *instance) release(failed bool) error {
	defer a.ports.release()
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
	if err := a.box.Close(failed); err != nil {
		return &AppError{App: a.spec.Name, Step: "stop", Err: err}
	}
	return nil
}
