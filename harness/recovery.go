package harness

import (
	"errors"
	"slices"
	"sync"
)

// recovering does work that boots apps again. If that succeeds in a detached stack, their earlier crashes are
// forgotten: the developer has mended the cause, and goes on with the same stack. Violations are never forgotten.
func (s *stack) recovering(apps []*instance, work func() error) error {
	if s.held == nil || !s.held.detached {
		return work()
	}
	earlier := make([][]error, len(apps))
	for i, a := range apps {
		earlier[i] = slices.DeleteFunc(a.health.crashes(), isOfDisplay)
	}
	if err := work(); err != nil {
		s.recordLeftStopped(apps)
		return err
	}
	for i, a := range apps {
		a.health.forget(earlier[i])
	}
	s.died.reopenUnless(func() bool {
		return slices.ContainsFunc(s.apps, func(a *instance) bool { return len(a.health.crashes()) > 0 })
	})
	return nil
}

// isOfDisplay reports whether a failure is that of a display's server, which no restart or reset starts again.
func isOfDisplay(err error) bool {
	failure, ok := errors.AsType[*AppError](err)
	return ok && failure.Step == "display"
}

// recordLeftStopped gives a failure to each app that is down only because another failed. Without one, a restart of
// that other app would make the stack look healthy.
func (s *stack) recordLeftStopped(apps []*instance) {
	for _, a := range apps {
		if s.life.Err() == nil && a.spec.staysUp() && a.health.current() == nil && len(a.health.crashes()) == 0 {
			err := errors.New("it was stopped for a reset that failed; reset again")
			a.health.record(&AppError{App: a.spec.Name, Step: "reset", Err: err})
		}
	}
}

// crashes returns the failures that are not failures of isolation.
func (h *health) crashes() []error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.failures), func(err error) bool {
		return errors.As(err, new(*IsolationError))
	})
}

func (h *health) forget(failures []error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures = slices.DeleteFunc(h.failures, func(err error) bool { return slices.Contains(failures, err) })
}

// A latch is a channel that can be closed any number of times, and replaced by an open one.
type latch struct {
	mu      sync.Mutex
	current chan struct{}
	closed  bool
}

func (l *latch) channel() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		l.current = make(chan struct{})
		if l.closed {
			close(l.current)
		}
	}
	return l.current
}

func (l *latch) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && l.current != nil {
		close(l.current)
	}
	l.closed = true
}

// reopenUnless asks under the lock, so that a close at the same time is not lost.
func (l *latch) reopenUnless(stayClosed func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed && !stayClosed() {
		l.current, l.closed = nil, false
	}
}
