package ready

import (
	"context"
	"fmt"
	"time"
)

// A pollRate sets the pause between attempts to the time waited so far over divisor, within two bounds.
// A quick start is then noticed quickly, and a long wait uses little processor time.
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

// attemptTimeout is the time-out of one attempt. It doubles whenever it runs out, so
// that one hung attempt costs little and a slow answer still arrives.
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
