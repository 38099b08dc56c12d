package harness

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/scratchkit/scratchkit/harness/ready"
)

// A server starts and stops the process of an app that listens on a port.
type server struct {
	spec     Spec
	app      *App
	launcher *launcher
	health   *health
	logs     *logs
	// onFirstStart, if set, is called once, when the process has started and the wait for it begins.
	onFirstStart func()
}

// start starts the app and waits until it is ready. After an error its processes are gone.
func (sv *server) start(ctx context.Context, s *step) error {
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
		sv.stop()
		s.tail = sv.logs.tail(p.logStart)
		return err
	}
	s.result = "http://" + address.String()
	sv.app.setBaseURL(s.result)
	go func() {
		<-p.Done()
		_ = sv.health.recordEnd(p) // health.err reports a crash
	}()
	return nil
}

func (sv *server) awaitReady(outer context.Context, p *process, s *step) (netip.AddrPort, error) {
	limit := cmp.Or(sv.spec.ReadyTimeout, time.Minute)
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
	port := sv.app.Port()
	address, last := sv.spec.Ready.Wait(ctx, ready.Target{
		Port: port, Verify: p.verify, Listens: p.listens, Wake: p.wake(), Log: sv.logs.app.From(p.logStart),
		Failed: func(err error) { s.waitFor(err.Error()) },
		Run: func(ctx context.Context, words []string) error {
			started, err := sv.launcher.runProbe(ctx, words)
			if !started && ctx.Err() == nil {
				cannotStart = err // waiting will not make a missing program appear
				cancel()
			}
			return err
		},
	})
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
	return address, fmt.Errorf("not ready after %v\nprobe: %s%s", limit, last.Error(), p.describeListeners(port))
}

func endedWhenReady(p *process) error {
	return fmt.Errorf("ended as soon as it was ready: %w", exitError(p.Result()))
}

// stop ends the app's processes, if it has any.
func (sv *server) stop() {
	if p := sv.health.current(); p != nil {
		p.Stop()
		_ = sv.health.recordEnd(p) // health.err reports a crash
		sv.health.setCurrent(nil)
	}
}
