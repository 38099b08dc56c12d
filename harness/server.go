package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// A server starts and stops the process of an app, whatever its kind.
type server struct {
	spec     Spec
	app      *App
	launcher *launcher
	health   *health
	logs     *logs
	progress *reporter
	// onFirstStart, if set, is called once, when the process has started and the wait for it begins.
	onFirstStart func()
	// onFailedStart is called when the process has not become ready, before it is stopped.
	onFailedStart func()
}

// start starts the app and waits until it is ready. After an error its processes are gone.
func (sv *server) start(ctx context.Context, s *step) error {
	switch {
	case sv.spec.isGroup():
		return nil
	case sv.spec.Kind == Job:
		return sv.runJob(ctx, s)
	}
	p, err := sv.launcher.startApp(ctx)
	if err != nil {
		return err
	}
	sv.health.setCurrent(p)
	if sv.onFirstStart != nil {
		sv.onFirstStart()
		sv.onFirstStart = nil
	}

	address, err := sv.awaitReady(ctx, p, s)
	if err == nil && !sv.health.markReady(p) {
		err = endedWhenReady(p)
	}
	if err != nil {
		sv.onFailedStart()
		sv.stop()
		s.tail = sv.logs.tail(p.logStart)
		return err
	}
	if sv.spec.isServer() {
		p.noteListener(sv.app.Port())
		s.result = sv.spec.urlAt(address.String())
		sv.app.setBaseURL(s.result)
	}
	go func() {
		<-p.Done()
		_ = sv.health.recordEnd(p) // health.err reports a crash
	}()
	return nil
}

func (s Spec) readyTimeout() time.Duration { return cmp.Or(s.ReadyTimeout, time.Minute) }

func (sv *server) awaitReady(outer context.Context, p *process, s *step) (netip.AddrPort, error) {
	if sv.spec.Kind == Worker && sv.spec.Ready.IsZero() {
		return netip.AddrPort{}, nil
	}
	limit := sv.spec.readyTimeout()
	ctx, cancel := withRunningTimeout(outer, limit, context.DeadlineExceeded)
	defer cancel()
	go func() {
		select {
		case <-p.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	var cannotStart error
	target := ready.Target{
		Port: sv.app.Port(), Scheme: sv.spec.Scheme, Log: sv.logs.app.From(p.logStart),
		Expand: func(value string) string {
			value, _ = expand.Word(value, sv.launcher.box.Vars.Lookup) // preflight has reported any error
			return value
		},
		Failed: func(err error) { s.waitFor(err.Error()) },
		Run: func(ctx context.Context, words []string) error {
			started, err := sv.launcher.runProbe(ctx, words)
			if !started && ctx.Err() == nil {
				cannotStart = err // waiting will not make a missing program appear
				cancel()
			}
			return err
		},
	}
	if sv.spec.isServer() {
		target.Verify, target.Listens, target.Wake = p.verify, p.listens, p.wake()
	}
	address, last := sv.spec.Ready.Wait(ctx, target)
	// The probe's last error is quoted and not wrapped, so that a cancelled attempt is not taken for a cancelled boot.
	switch {
	case p.ended() && last == nil:
		return address, endedWhenReady(p)
	case p.ended():
		probe := last.Error() + sv.launcher.toolchainAdvice(sv.spec.Run)
		return address, fmt.Errorf("ended before it was ready: %w\nprobe: %s", exitError(p.Result()), probe)
	case last == nil:
		return address, nil
	case outer.Err() != nil:
		return address, context.Cause(outer)
	case cannotStart != nil:
		return address, fmt.Errorf("the ready command cannot start: %w", cannotStart)
	}
	return address, fmt.Errorf("not ready after %v\nprobe: %s%s", limit, last.Error(), p.describeListeners(target.Port))
}

func endedWhenReady(p *process) error {
	return fmt.Errorf("ended as soon as it was ready: %w", exitError(p.Result()))
}

// stop ends the app's processes, if it has any.
func (sv *server) stop() { sv.stopWith(0) }

// stopWith is stop with another signal than the app's own, unless sig is 0.
func (sv *server) stopWith(sig syscall.Signal) {
	if p := sv.health.current(); p != nil {
		if err := p.lostServer(); err != nil {
			sv.health.record(&AppError{App: sv.spec.Name, Step: "app", Err: err, LogTail: sv.logs.tail(p.logStart)})
		}
		p.stopWith(sig)
		_ = sv.health.recordEnd(p) // health.err reports a crash
		sv.health.setCurrent(nil)
	}
}
