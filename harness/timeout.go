package harness

import (
	"context"
	"time"
)

// withRunningTimeout is context.WithTimeoutCause for the time in which this process runs. While Ctrl-Z has stopped
// the run the app is stopped too, so at most a second of that counts.
func withRunningTimeout(outer context.Context, limit time.Duration, cause error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		for ; limit > 0; limit -= time.Second {
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(limit, time.Second)):
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}
