package ready

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"time"
)

// Target is a starting app, as a probe sees it.
//
// It is not for users: it is exported so that package harness can fill it in.
type Target struct {
	// Port is the app's port on loopback.
	Port int
	// Scheme is http or https. Default: http.
	Scheme string
	// Expand expands the variables in a header's value. Default: it is sent as it is.
	Expand func(string) string
	// Verify fails if what listens at an address is not the app. Default: any listener is accepted.
	Verify func(netip.AddrPort) error
	// Listens reports whether the app is known to listen at an address. Default: it is not.
	Listens func(netip.AddrPort) bool
	// Wake receives a value whenever the app starts to listen, which saves most polls. Default: only polling.
	Wake <-chan struct{}
	// Log reads the app's output, and gives io.EOF while there is no more. [Log] needs it.
	Log io.Reader
	// Run runs a command to its end. [Command] needs it.
	Run func(ctx context.Context, words []string) error
	// Failed is called with the error of each attempt that fails. It may be nil.
	Failed func(error)
}

// An attempt returns nil once its condition holds, and otherwise how soon to try again.
type attempt func(context.Context) (pollRate, error)

type waiter struct {
	Target
	// answered is the address that a network probe reached.
	answered netip.AddrPort
}

// Wait tries the probe until it holds, and returns the address at which the app
// answers. If the context ends first, the error is the probe's last result.
//
// It is not for users: package harness calls it for the Ready field of a spec.
func (p Probe) Wait(ctx context.Context, t Target) (netip.AddrPort, error) {
	if err := p.Check(); err != nil {
		return netip.AddrPort{}, err
	}
	w, conditions := &waiter{Target: t}, p.conditions()
	attempts := make([]attempt, len(conditions))
	for i, c := range conditions {
		attempts[i] = c.newAttempt(w)
	}
	round := func() (pollRate, error) {
		for i, try := range attempts {
			if next, err := try(ctx); err != nil {
				return next, fmt.Errorf("%s: %w", conditions[i], err)
			}
		}
		// Another process may have answered a command probe, or may have taken the port since it was dialled.
		if err := w.verify(w.address()); err != nil {
			return pollSlow, fmt.Errorf("%s: %w", p, err)
		}
		return pollFast, nil
	}
	var last error
	began, timer := time.Now(), time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		next, err := round()
		if err == nil {
			return w.address(), nil
		}
		// An attempt that was interrupted by the context has a less useful error than the one before it.
		if last == nil || !expired(ctx) {
			last = err
			if t.Failed != nil {
				t.Failed(err)
			}
		}
		timer.Reset(next.pause(time.Since(began)))
		select {
		case <-ctx.Done():
			return netip.AddrPort{}, last
		case <-timer.C:
		case <-t.Wake:
			began = time.Now()
		}
	}
}

func (w *waiter) loopbacks() [2]netip.AddrPort {
	return [2]netip.AddrPort{
		netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(w.Port)),
		netip.AddrPortFrom(netip.IPv6Loopback(), uint16(w.Port)),
	}
}

func (w *waiter) address() netip.AddrPort {
	if w.answered.IsValid() {
		return w.answered
	}
	both := w.loopbacks()
	if w.Listens != nil && !w.Listens(both[0]) && w.Listens(both[1]) {
		return both[1]
	}
	return both[0]
}

func (w *waiter) verify(address netip.AddrPort) error {
	if w.Verify == nil {
		return nil
	}
	return w.Verify(address)
}

// A pollRate sets the pause between attempts to the time waited so far divided by divisor, but between shortest and
// longest. A quick start is then noticed quickly, and a long wait uses little processor time.
type pollRate struct{ divisor, shortest, longest time.Duration }

var (
	pollFast = pollRate{50, time.Millisecond, 16 * time.Millisecond}
	// pollUntilWoken is used when Target.Wake will report the listener, so polling is only a fallback.
	pollUntilWoken = pollRate{1, 250 * time.Microsecond, 100 * time.Millisecond}
	pollMedium     = pollRate{50, 2 * time.Millisecond, 32 * time.Millisecond}
	pollSlow       = pollRate{10, 10 * time.Millisecond, 500 * time.Millisecond}
)

func (p pollRate) pause(waited time.Duration) time.Duration {
	return min(max(waited/p.divisor, p.shortest), p.longest)
}

// expired also checks the deadline itself, because a socket can time out just before the context does.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// attemptTimeout is the time-out of one attempt. It doubles whenever it expires, so that one hung attempt costs little
// and a slow answer still arrives.
type attemptTimeout time.Duration

func (p *attemptTimeout) try(ctx context.Context, do func(context.Context) error) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*p))
	defer cancel()
	err := do(ctx)
	if err != nil && expired(ctx) {
		*p *= 2
		return fmt.Errorf("no answer in %v", time.Since(began).Round(time.Millisecond))
	}
	return err
}
