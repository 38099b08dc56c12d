package ready

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"time"
)

// Target is a booting app, as a probe sees it. The harness fills it in.
type Target struct {
	// Port is the app's port on loopback.
	Port int
	// Verify fails if what listens at an address is not the app. Default: anything may be.
	Verify func(netip.AddrPort) error
	// Listens reports whether the app is known to listen at an address. Default: it is not.
	Listens func(netip.AddrPort) bool
	// Wake delivers whenever the app starts to listen, which spares most polls. Default: nothing tells.
	Wake <-chan struct{}
	// Log reads the app's output, and gives io.EOF while there is no more. [Log] needs it.
	Log io.Reader
	// Run runs a command to its end. [Command] needs it.
	Run func(ctx context.Context, words []string) error
	// Failed hears the result of each attempt that fails. Default: nothing does.
	Failed func(error)
}

// An attempt returns nil once its condition holds, and else how soon to try again.
type attempt func(context.Context) (pace, error)

// A pace makes the pause a share of the time waited so far: the lag stays small
// beside the boot, and a long wait stays cheap.
type pace struct{ share, least, most time.Duration }

var (
	brisk = pace{50, time.Millisecond, 16 * time.Millisecond}
	// backstop is for a wait that Wake will end.
	backstop = pace{1, 250 * time.Microsecond, 100 * time.Millisecond}
	steady   = pace{50, 2 * time.Millisecond, 32 * time.Millisecond}
	slow     = pace{10, 10 * time.Millisecond, 500 * time.Millisecond}
)

func (p pace) pause(waited time.Duration) time.Duration {
	return min(max(waited/p.share, p.least), p.most)
}

type waiter struct {
	Target
	// answered is the address that a network probe reached.
	answered netip.AddrPort
}

// Wait tries the probe until it holds, and returns the address at which the app
// answers. If the context ends first, the error is the probe's last result.
func (p Probe) Wait(ctx context.Context, t Target) (netip.AddrPort, error) {
	if err := p.Check(); err != nil {
		return netip.AddrPort{}, err
	}
	w, conditions := &waiter{Target: t}, p.conditions()
	attempts := make([]attempt, len(conditions))
	for i, c := range conditions {
		attempts[i] = c.begin(w)
	}
	round := func() (pace, error) {
		for i, try := range attempts {
			if next, err := try(ctx); err != nil {
				return next, fmt.Errorf("%s: %w", conditions[i], err)
			}
		}
		// A command may have been answered by a stranger, and a listener may have changed hands.
		if err := w.verify(w.address()); err != nil {
			return slow, fmt.Errorf("%s: %w", p, err)
		}
		return brisk, nil
	}
	var last error
	began, timer := time.Now(), time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		next, err := round()
		if err == nil {
			return w.address(), nil
		}
		// An attempt that was cut short says less than the one before it.
		if last == nil || !ended(ctx) {
			if last = err; t.Failed != nil {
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

// ended does not wait for the context's timer, which a socket's deadline can beat.
func ended(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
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

// patience is the time-out of one attempt. It doubles whenever it runs out, so
// that one hung attempt costs little and a slow answer still gets through.
type patience time.Duration

func (p *patience) try(ctx context.Context, do func(context.Context) error) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*p))
	defer cancel()
	err := do(ctx)
	if err != nil && ended(ctx) {
		*p *= 2
		return fmt.Errorf("no answer in %v", time.Since(began).Round(time.Millisecond))
	}
	return err
}
