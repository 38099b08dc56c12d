package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// Reset puts every app of the stack back as it was when it was first ready, on the same ports, and returns once all are
// ready and proven. It does the same whichever app of the stack it is called on.
//
// An app with [Spec.Reset] runs that command. Any other is stopped and booted again, with its root from a [Snapshot]
// or else furnished anew, which repeats Init and the jobs. Shared homes and given roots are not touched.
//
// A reset that fails, or whose context ends, after it has stopped an app fails the run, and so also shows in Err.
func (a *App) Reset(ctx context.Context) error {
	if a.remote != nil {
		return a.ask(ctx, "POST", "/reset")
	}
	s := a.local.stack
	return exclusivelyAll(ctx, s.apps, func(ctx context.Context) error {
		return s.main().progress.step(ctx, "reset", func(step *step) error {
			return s.recovering(s.apps, func() error { return s.reset(withoutSteps(ctx), step) })
		})
	})
}

// exclusivelyAll is instance.exclusively for several apps. Their order is the stack's, as in every other such lock.
func exclusivelyAll(ctx context.Context, apps []*instance, work func(context.Context) error) error {
	if len(apps) == 0 {
		return work(ctx)
	}
	return apps[0].exclusively(ctx, func(ctx context.Context) error { return exclusivelyAll(ctx, apps[1:], work) })
}

func (s *stack) reset(outer context.Context, step *step) error {
	// An input may have changed since the start. Until the apps stop, an error leaves the stack as it is.
	for _, l := range s.layers {
		keys, err := l.findKeys(outer)
		if err != nil {
			return err
		}
		l.setKeys(keys)
		l.forgetOutdated()
	}
	// The reset would hide a path that has strayed since the last proof. Err reports a failure.
	for _, a := range s.apps {
		_ = a.prover.prove(outer)
	}
	restarted := slices.DeleteFunc(slices.Clone(s.apps), (*instance).resetsInPlace)
	for _, a := range restarted {
		if !a.spec.staysUp() {
			continue
		}
		// The first reset's supervisor starts up during the stop. Resets come in series, so each prepares the next.
		if a.dismissSpare == nil {
			a.standBy()
			a.cleanups = append(a.cleanups, func() { a.dismissSpare() })
		}
		defer a.standBy()
	}
	step.waitFor("the apps to stop")
	s.stopInOrder(restarted, (*instance).stopForReset)
	step.waitFor("")
	for _, a := range s.apps {
		a.health.record(a.saveArtifacts()) // the reset or the next suite may replace them
	}

	ctx, release := s.alarms.watch(outer)
	defer release()
	err := s.startAgain(ctx, restarted)
	if err == nil || s.life.Err() != nil {
		return err
	}
	if !errors.Is(err, errAlarm) {
		s.main().health.record(&AppError{App: s.main().spec.Name, Step: "reset", Err: err})
	}
	s.appWentDown()
	return s.err()
}

// standBy starts, in the background, the supervisor of the app's next command.
func (a *instance) standBy() {
	if a.dismissSpare != nil {
		a.dismissSpare()
	}
	a.launcher.runner, a.dismissSpare = sandbox.StandBy(a.spec.Runner, false, time.Nanosecond)
}

// stopForReset uses the app's quicker signal, unless something that it may still have to write outlasts the reset.
func (a *instance) stopForReset() {
	outlasting := slices.Concat(
		a.spec.Artifacts, a.spec.Allow.Write, a.spec.Allow.Create, a.homes.paths(inShared), a.homes.paths(inGiven))
	var signal syscall.Signal
	if a.spec.StopForReset != "" && len(outlasting) == 0 {
		signal, _ = command.ParseSignal(a.spec.StopForReset) // Check has passed
	}
	a.server.stopWith(signal)
}

// resetsInPlace reports whether a reset runs the app's own command. That cannot bring back an app that is down, or give
// it the data of a new snapshot. No other app stays up while one is made either, as its writes would get into it.
func (a *instance) resetsInPlace() bool {
	if len(a.spec.Reset) == 0 || slices.ContainsFunc(a.stack.layers, func(l *layer) bool { return l.image == nil }) {
		return false
	}
	p := a.health.current()
	return !a.spec.staysUp() || p != nil && !p.ended()
}

// startAgain boots the apps that a reset has stopped, and runs the reset commands of the others.
func (s *stack) startAgain(ctx context.Context, stopped []*instance) error {
	orInPlace := func(start appWork) appWork {
		return func(a *instance, ctx context.Context) error {
			if slices.Contains(stopped, a) {
				return start(a, ctx)
			}
			return runStages(ctx, a.runResetCommand, a.prove)
		}
	}
	usable, err := layersToRestore(ctx, s.layers, stopped)
	if err != nil {
		return err
	}
	var layers errgroup.Group // a failure raises an alarm, which cancels the others
	for _, l := range usable {
		layers.Go(func() error {
			if l.image == nil {
				return l.bringUp(ctx, func() {})
			}
			return s.inOrder(ctx, l.apps, orInPlace(resumeFrom(l.image)))
		})
	}
	if err := layers.Wait(); err != nil {
		return err
	}
	return s.inOrder(ctx, uncovered(s.apps, usable), orInPlace((*instance).startAnew))
}

// layersToRestore replaces each layer whose snapshot does not go with a reset in place by those below it that have one.
// The apps that are left over start as they do without a snapshot.
func layersToRestore(ctx context.Context, layers []*layer, stopped []*instance) (usable []*layer, err error) {
	inPlace := func(a *instance) bool { return !slices.Contains(stopped, a) }
	conflicts := func(a *instance) bool {
		if inPlace(a) {
			return a.spec.Kind == Job && len(a.needs) > 0 // its command would repeat what the snapshot holds
		}
		// The snapshot would skip what the app wrote to another, which that one's command has undone.
		return !a.spec.isGroup() && slices.ContainsFunc(a.allNeeds(), inPlace)
	}
	var visit func(l *layer, isTop bool) error
	visit = func(l *layer, isTop bool) error {
		if !slices.ContainsFunc(l.apps, conflicts) {
			if !isTop {
				if err := l.find(ctx); err != nil {
					return err
				}
			}
			if isTop || l.image != nil {
				usable = append(usable, l)
				return nil
			}
		}
		var errs []error
		for _, below := range l.below {
			errs = append(errs, visit(below, false))
		}
		return errors.Join(errs...)
	}
	for _, l := range layers {
		err = errors.Join(err, visit(l, true))
	}
	return usable, err
}

func (a *instance) runResetCommand(ctx context.Context) error {
	return a.progress.step(ctx, "reset", func(s *step) error {
		return a.launcher.runToEnd(ctx, a.progress, s, finiteCommand{
			words: a.spec.Reset, name: "the reset command",
			tooLong: fmt.Errorf("still running after %v; raise ready.timeout", a.spec.readyTimeout()),
		})
	})
}

func (s Spec) stopGrace() time.Duration { return cmp.Or(s.StopGrace, 3*time.Second) }

func (s Spec) stopsByKill() bool {
	signal, _ := command.ParseSignal(s.StopSignal) // Check has passed
	return signal == syscall.SIGKILL
}

// checkReset checks Reset and Snapshot, but for the words of the command.
func (s Spec) checkReset(errs *keyedErrors) {
	if len(s.Reset) > 0 && s.isGroup() {
		errs.add(errors.New("a group has nothing to reset; give the command to an app that it needs"), "reset")
	}
	if s.Snapshot == nil {
		return
	}
	if s.Snapshot.Expires < 0 {
		errs.add(errors.New("the time is negative; give one such as 24h"), "snapshot", "expires")
	}
	for i, input := range s.Snapshot.Inputs {
		if input == "" || strings.ContainsRune(input, 0) {
			errs.add(errors.New("name a file, a folder or a pattern"), "snapshot", "inputs", strconv.Itoa(i))
		}
	}
}
