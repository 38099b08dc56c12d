// Package app runs one app: its root, ports, build, process and proof. An [App] moves through the states of [State],
// one transition at a time. It knows no stack: its owner sets the order of the apps, and tells it their addresses.
//
// Of the packages that run a stack it imports only event, plan and control.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
	"github.com/scratchkit/scratchkit/ports"
)

// Config is what an app needs from its owner.
type Config struct {
	Progress event.Reporter
	// Holder names the app in its port leases.
	Holder string
	// FixedPorts are the fixed ports of the whole stack. HoldFixedPorts is set if the guard cannot redirect them, so
	// that each app must lease those very ports.
	FixedPorts     []int
	HoldFixedPorts bool
	// Peers describes every app of the stack, this one included.
	Peers func() []plan.Info
	// Log, if set, receives the app's output.
	Log func([]byte) error
	// Identity is set if the root is the sibling of another.
	Identity root.Identity
	// ForTests is as in sandbox.Spec.
	ForTests bool
	// ArtifactsDir receives logs, artifacts and screenshots. Without it they are not saved.
	ArtifactsDir string
	// OnViolation is called at each violation, and OnDown when the app or its display ends without being told to.
	OnViolation, OnDown func()
	// OnBoot, if set, is called when the app's process has started for the first time.
	OnBoot func()
	// Live is set in a stack that can be brought up to date. The app then remembers what it was started from.
	Live bool
	// Spare starts the app's first command. Its dismiss is called when the app closes.
	Spare Spare
}

// An App is one app that this process runs. Its transitions must not overlap. State, Info and Err are always safe.
type App struct {
	*life
	// Plan has the paths of this machine's software in its commands.
	Plan *plan.App
	// Box is complete once the app is prepared.
	Box      *sandbox.Sandbox
	Progress event.Reporter

	config Config
	homes  []home
	leases map[string]lease
	output buildOutput
	// hasPolicy is set once Box has its policy.
	hasPolicy bool
	// predecessor is set for a successor, until it takes over.
	predecessor *App
	// info is guarded by mu.
	info plan.Info
}

// A life is what an app shares with its successors. See [App.Successor].
type life struct {
	machine
	// log gets the output of the build, of init and of the app. probeLog gets that of ready commands.
	log, probeLog logfile.File
	desktop       *desktop
	spare         Spare
	standsBy      atomic.Bool
	// populated is set once anything has been put into the root.
	populated bool
	// hasNewData is set from when the root is filled without a snapshot until the service has been provisioned.
	hasNewData bool
	snapshots  *snapshot.Dir
	recorder   Recorder
	// data is the basis of the root's content, and program that of the latest boot.
	data, program *basis
	digests       *snapshot.Digests
	// buildStamp is the builddir.Stamp of the build's output in the root, as it was put there.
	buildStamp uint64
	// cleanups run in reverse order, before the root is removed.
	cleanups []func()

	mu sync.Mutex
	// latest is the app that took over last.
	latest *App
	// running is the app's process, if it has one.
	running *process
	// failures are crashes, failed steps and failed proofs.
	failures event.ErrorSet
}

// New returns an app in state New. The caller must close it.
func (s Settings) New(c Config) *App {
	a := s.newApp(&life{spare: c.Spare, digests: snapshot.LoadDigests("")}, c)
	a.Box, a.latest = sandbox.New(context.Background(), s.boxSpec(c)), a
	return a
}

func (s Settings) newApp(l *life, c Config) *App {
	return &App{
		life: l, Plan: s.Plan, Progress: c.Progress, config: c, homes: slices.Clone(s.homes),
		leases: map[string]lease{}, info: plan.Info{Name: s.Plan.Name},
	}
}

func (s Settings) boxSpec(c Config) sandbox.Spec {
	spec := s.sandboxSpec()
	spec.Progress, spec.OnViolation, spec.Identity, spec.ForTests = c.Progress, c.OnViolation, c.Identity, c.ForTests
	return spec
}

// Info describes the app. Once it is opened, only BaseURL, OwnEnv and Halted change.
func (a *App) Info() plan.Info {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.info
}

func (a *App) update(change func(*plan.Info)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.info)
}

// Needs reports whether the app needs another, directly or not.
func (a *App) Needs(other *App) bool { return slices.Contains(a.Info().NeedNames, other.Plan.Name) }

// Log is the file that gets the output of the build, of init and of the app.
func (a *App) Log() logfile.File { return a.log }

// Defer adds something to do when the app closes, before its root is removed.
func (a *App) Defer(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }

// run runs stages in order, until one fails or ctx ends.
func run(ctx context.Context, stages ...func(context.Context) error) error {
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

// Open makes the root, leases the ports and opens the logs.
func (a *App) Open(ctx context.Context, registry *ports.Registry) error {
	if a.predecessor != nil {
		return a.reopen(ctx, registry)
	}
	return a.Progress.Step(ctx, "root", func(s *event.Step) error {
		return a.do(opening, func() error {
			if err := a.Box.MakeRoot(ctx); err != nil {
				return err
			}
			s.Result = a.Box.Root.Path
			if err := a.Box.CheckExec(); err != nil {
				a.Progress.Notice(err.Error()) // the app may well run no program from there
			}
			return run(ctx,
				func(ctx context.Context) error { return a.leasePorts(ctx, registry) },
				func(context.Context) error { return a.Box.Root.SetPorts(a.Info().Ports) },
				a.holdPassword, a.writeLoginFiles, a.openLog, a.openProbeLog, a.openDesktop, a.locateHomes)
		})
	})
}

// A lease is a leased port, and the number that was asked for, or 0.
type lease struct {
	*ports.Lease
	wanted int
}

// leasePorts also describes the app, as all that is missing for that is its ports.
func (a *App) leasePorts(ctx context.Context, registry *ports.Registry) error {
	numbers := map[string]int{}
	for _, port := range a.Plan.Ports {
		leased, err := a.leasePort(ctx, registry, port)
		if err != nil {
			return err
		}
		a.leases[port.Key], numbers[port.Key] = leased, leased.Port
	}
	info, _ := a.Plan.Describe(a.Box.Root.Path, numbers) // compile has passed the dsn
	info.Log, info.Control, info.NeedNames = a.Box.Private(logFile), a.Box.Private("control"), a.Plan.NeedNames()
	info.Tag, info.Hold = uint64(a.Box.Root.Tag), a.Box.Root.Hold
	a.update(func(old *plan.Info) { *old = info })
	return nil
}

// leasePort gives a successor the port that the app has, unless another number is now asked for.
func (a *App) leasePort(ctx context.Context, registry *ports.Registry, port plan.Port) (lease, error) {
	request := ports.Request{Name: port.Name, Holder: a.config.Holder, Avoid: a.config.FixedPorts}
	if a.config.HoldFixedPorts {
		request.Port = port.Fixed
	}
	wanted := cmp.Or(request.Port, registeredPort(registry, port.Name))
	if a.predecessor != nil {
		old, has := a.predecessor.leases[port.Key]
		if has && slices.Contains([]int{0, old.Port, old.wanted}, wanted) {
			return old, nil
		}
	}
	leased, err := registry.Lease(ctx, request)
	if request.Port != 0 && errors.As(err, new(*ports.ConfigError)) {
		const why = "redirecting it needs guard level kernel, pidfd_getfd, and no unguarded suite"
		err = fmt.Errorf("%w; free it, or remove the number and use $PORT (%s)", err, why)
	}
	if err == nil && leased.Notice != "" {
		a.Progress.Notice(leased.Notice)
	}
	return lease{leased, wanted}, err
}

// registeredPort returns the port that a name's variable or the registry gives it, or 0.
func registeredPort(registry *ports.Registry, name string) int {
	variable := ports.Variable(name)
	port, _ := strconv.Atoi(os.Getenv(variable)) // a lease reports a bad value
	for _, entry := range registry.Entries {
		if ports.Variable(entry.Name) == variable {
			return cmp.Or(port, entry.Port)
		}
	}
	return port
}

// releasePorts gives up the app's ports, except those that it shares with another, which may be nil.
func (a *App) releasePorts(other *App) {
	for key, leased := range a.leases {
		if other == nil || other.leases[key].Lease != leased.Lease {
			_ = leased.Release() // it ends with this process anyway
		}
	}
}

// The log files, in the private directory of the root.
const logFile, probeLogFile = "log", "probe.log"

func (a *App) openLog(context.Context) (err error) {
	// Only child processes write to the logs, so a failed close loses nothing.
	a.Defer(func() { _, _ = a.log.Close(), a.probeLog.Close() })
	if a.log, err = logfile.Create(a.Box.Private(logFile)); err != nil {
		return err
	}
	if a.config.Log != nil {
		a.Defer(a.log.Stream(a.config.Log))
	}
	return nil
}

func (a *App) openProbeLog(context.Context) (err error) {
	if len(a.Plan.Ready.Commands()) > 0 && a.probeLog.File == nil {
		a.probeLog, err = logfile.Create(a.Box.Private(probeLogFile))
	}
	return err
}

// addresses describes the stack. With needsAreReady, the app's needs have the URL that answered. Every other app has
// the one that is expected, so that the result does not depend on which app was quicker.
func (a *App) addresses(needsAreReady bool) plan.Addresses {
	peers, needs := a.config.Peers(), a.Info().NeedNames
	for i, peer := range peers {
		if !needsAreReady || !slices.Contains(needs, peer.Name) {
			peers[i].BaseURL = peer.ExpectedURL
		}
	}
	return plan.NewAddresses(peers)
}

func (a *App) buildEnv(ctx context.Context, stack plan.Addresses) (err error) {
	if a.Box.Dir, err = DirOutsideRoot(a.Plan, a.Box.Spec.Repo); err != nil {
		return err
	}
	if err := os.MkdirAll(a.Info().BuildDir(), 0o700); err != nil {
		return err
	}
	vars, _ := a.Plan.Variables(a.Info(), stack, a.Box.Spec.Repo) // compile has found any clash
	a.Box.Spec.Pass = a.Plan.PassWithout(stack.Lookup(vars))
	if err := a.Box.BuildEnv(ctx, sandbox.Additions{Vars: stack.AddTo(vars)}); err != nil {
		return err
	}
	a.update(func(info *plan.Info) { info.OwnEnv = a.Plan.OwnEnv(a.Box.Vars.Lookup) })
	return nil
}

// Env returns the variables that lead a client to the app.
func (a *App) Env() environ.Vars {
	return a.Plan.SuiteVariables(a.Info(), plan.NewAddresses(a.config.Peers()), a.Box.Spec.Repo)
}

// A Source says where the content of a root comes from.
type Source struct {
	// Image is a snapshot. Without one, the root gets its fixtures and templates, and then init runs.
	Image *snapshot.Image
	// BeforeInit, if set, is called between the two.
	BeforeInit func()
}

// Prepare fills the root of an app that is built. The apps that it needs must be ready.
func (a *App) Prepare(ctx context.Context, from Source) error {
	return a.Progress.Classify(ctx, "root", a.do(preparing, func() error {
		a.hasNewData = from.Image == nil
		if err := a.ExplainFullDisk(a.fillRoot(ctx, from.Image)); err != nil {
			return err
		}
		if from.Image != nil {
			a.data.inherit(from.Image, a.initUser())
			return nil
		}
		if from.BeforeInit != nil {
			from.BeforeInit()
		}
		return a.runInit(ctx)
	}))
}

// Start takes an app that is built, or further on, to ready and proven. image is its snapshot, if it has one.
func (a *App) Start(ctx context.Context, image *snapshot.Image) error {
	if a.State() == Ready {
		return nil
	}
	restored := a.State() == Built && image != nil
	if a.State() == Built {
		if err := a.Prepare(ctx, Source{Image: image}); err != nil {
			return err
		}
	}
	boot := func(ctx context.Context) error {
		return a.do(booting, func() error {
			step := func(s *event.Step) error { return a.boot(ctx, s) }
			switch {
			case a.Plan.StaysUp():
				return a.Progress.Step(ctx, "boot", step)
			case a.Plan.Kind == plan.Job && !restored:
				return a.Progress.Step(ctx, "job", step)
			}
			err := a.beginProgram(ctx)
			if a.Plan.Kind == plan.Job { // the snapshot holds its work
				a.program.inherit(image, a.Plan.Name)
				a.program.add(a, image.JobOutput(a.Plan.Name))
			}
			return a.Progress.Classify(ctx, "boot", err)
		})
	}
	return run(ctx, boot, a.Prove)
}

// Restart stops the app and boots it again, in the same root and on the same ports. It does not prove it.
// watch makes the context for the boot, once the app has stopped.
func (a *App) Restart(ctx context.Context, watch func(context.Context) (context.Context, func())) error {
	return a.Progress.Step(ctx, "restart", func(s *event.Step) error {
		s.WaitFor("the app to stop")
		if err := a.stopWith(0); err != nil {
			return err
		}
		if a.State() == Built {
			return errors.New("a reset that failed has left its root incomplete; reset again")
		}
		ctx, release := watch(ctx)
		defer release()
		return a.do(booting, func() error { return a.boot(ctx, s) })
	})
}

// Halt stops an app that is to stay down until its next boot, and keeps its data and its ports.
func (a *App) Halt(ctx context.Context) error {
	return a.Progress.Step(ctx, "stop", func(s *event.Step) error {
		s.WaitFor("the app to stop")
		defer a.update(func(info *plan.Info) { info.Halted = true })
		return a.stopWith(0)
	})
}

// StopForChange stops an app that is to boot again with its data. It fails if the app may have lost some.
func (a *App) StopForChange(ctx context.Context) error {
	return a.Progress.Step(event.WithoutSteps(ctx), "restart", func(s *event.Step) error {
		s.WaitFor("the app to stop")
		return a.stopWith(0)
	})
}

// Stop ends the processes of an app that is ready, and otherwise does nothing.
func (a *App) Stop() {
	if err := a.stopWith(0); err != nil {
		a.Progress.Notice(err.Error())
	}
}

// stopWith always stops the app. It fails if a process had to be killed.
func (a *App) stopWith(signal syscall.Signal) error {
	p := a.current()
	_ = a.do(stopping, func() error { // in any other state there is nothing to stop
		a.endProcess(signal)
		return nil
	})
	if p == nil || a.Plan.StopSignal == syscall.SIGKILL || p.stopTook < a.Plan.StopGrace {
		return nil
	}
	return fmt.Errorf("it did not stop within %v and was killed, so it may have lost data; raise stop.grace, "+
		"or set stop.signal to one that ends it: KILL if it has nothing to save", a.Plan.StopGrace)
}

// Discard stops the app and gives up its data, so that the next Start fills its root again.
func (a *App) Discard() error {
	// The quicker signal is safe only if nothing that the app may still have to write outlasts its root.
	p, signal := a.Plan, a.Plan.StopForReset
	if len(p.Artifacts)+len(p.Allow.Write)+len(p.Allow.Create)+len(a.OutsideHomes()) > 0 {
		signal = 0
	}
	_ = a.stopWith(signal) // the data is given up anyway
	return a.do(discarding, func() error { return nil })
}

// ResetInPlace runs the app's reset command, and proves it.
func (a *App) ResetInPlace(ctx context.Context) error {
	return run(ctx, func(ctx context.Context) error {
		return a.Progress.Step(ctx, "reset", func(s *event.Step) error {
			return a.runToEnd(ctx, s, a.command(a.Plan.Reset.Words, a.log), finite{
				name: "the reset command", timeoutAdvice: "raise ready.timeout",
			})
		})
	}, a.Prove)
}

// Shutdown is the last Stop. It also ends the app's display.
func (a *App) Shutdown() {
	if a.current() != nil {
		_ = a.Progress.Step(context.Background(), "stop", func(*event.Step) error {
			a.Stop()
			return nil
		})
	}
	a.Stop() // a job or a group has no process, and so no step
	a.desktop.stop()
}

// Close removes or keeps the root of an app that is not ready, and only then gives up its ports.
func (a *App) Close(failed bool) error {
	var closeErr error
	err := a.do(closing, func() error {
		a.spare.Dismiss()
		for _, cleanup := range slices.Backward(a.cleanups) {
			cleanup()
		}
		closeErr = a.Box.Close(failed)
		a.releasePorts(nil)
		return nil
	})
	if err = cmp.Or(err, closeErr); err != nil {
		return &event.AppError{App: a.Plan.Name, Step: "stop", Err: err}
	}
	return nil
}

// Record adds a failure, unless it is nil or known.
func (a *App) Record(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failures.Add(err)
}

// Crashes returns the recorded failures that are not failures of isolation.
func (a *App) Crashes() []error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.failures), func(err error) bool {
		return errors.As(err, new(*event.IsolationError))
	})
}

// Forget takes back some recorded failures.
func (a *App) Forget(failures []error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failures = slices.DeleteFunc(a.failures, func(err error) bool { return slices.Contains(failures, err) })
}

// Err joins the app's failures and violations, including those of the running process.
func (a *App) Err() error {
	var running []command.Result
	p := a.current()
	if p != nil && p.ended() {
		_ = a.recordEnd(p) // a crash is among the failures below
	} else if p != nil {
		running = append(running, p.Result())
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if p != nil && p.recorded {
		running = nil // it has ended since, and must not count twice
	}
	violations, omitted := a.latest.Box.Violations(running...)
	return errors.Join(append(slices.Clone(a.failures), event.Isolation(a.Plan.Name, violations, omitted))...)
}
