package harness

import (
	"context"
	"errors"
	"sync"
)

var errAlarm = errors.New("cut short by a violation or a failed app")

// alarms cancels the work under way when an app of the stack commits a violation, fails or crashes.
type alarms struct {
	mu       sync.Mutex
	watchers map[context.Context]context.CancelCauseFunc
}

// watch returns a context that the next alarm cancels, and a function that releases it.
func (al *alarms) watch(outer context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(outer)
	al.mu.Lock()
	defer al.mu.Unlock()
	if al.watchers == nil {
		al.watchers = map[context.Context]context.CancelCauseFunc{}
	}
	al.watchers[ctx] = cancel
	return ctx, func() {
		al.mu.Lock()
		defer al.mu.Unlock()
		delete(al.watchers, ctx)
		cancel(nil)
	}
}

func (al *alarms) raise() {
	al.mu.Lock()
	defer al.mu.Unlock()
	for _, cancel := range al.watchers {
		cancel(errAlarm)
	}
}
