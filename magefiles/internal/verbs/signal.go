package verbs

import (
	"context"
	"errors"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
)

// untilSignal does work with a context that a signal cancels.
func (c Caller) untilSignal(ctx context.Context, work func(context.Context) error) error {
	c.watch.Parent = c.Launcher
	ctx, stop := interrupt.Watch(ctx, c.watch)
	forget := context.AfterFunc(ctx, console.LimitWaiting)
	err := work(ctx)
	forget()
	cause := stop()
	if cause == nil {
		return err
	}
	console.LimitWaiting()
	return errors.Join(cause, withoutCancellation(err, cause))
}

// withoutCancellation drops the parts of err that only repeat that the run was cancelled.
func withoutCancellation(err, cause error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var rest []error
		for _, one := range joined.Unwrap() {
			rest = append(rest, withoutCancellation(one, cause))
		}
		return errors.Join(rest...)
	}
	if errors.Is(err, cause) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
