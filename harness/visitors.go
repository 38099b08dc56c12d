package harness

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// leaveLimit is how long a stack that stops waits for a visitor to end its command.
const leaveLimit = 5 * time.Second

// visitors tracks the use that other processes make of a stack, through its control sockets.
type visitors struct {
	mu sync.Mutex
	// requests counts those under way, and lastRequest is when the last one ended.
	requests    int
	lastRequest time.Time
	// staying holds a channel for each visit that must end before the stack does. It is closed then.
	staying map[chan struct{}]bool
}

// count makes each request to a handler count as use.
func (v *visitors) count(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.addRequests(1)
		defer v.addRequests(-1)
		handler.ServeHTTP(w, r)
	})
}

func (v *visitors) addRequests(n int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.requests += n
	v.lastRequest = time.Now()
}

// idleFor returns how long nobody has used the stack. It must have been up for at least that long.
func (v *visitors) idleFor() time.Duration {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.requests > 0 {
		return 0
	}
	return time.Since(v.lastRequest)
}

func (v *visitors) arrive() (leave func()) {
	left := make(chan struct{})
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.staying == nil {
		v.staying = map[chan struct{}]bool{}
	}
	v.staying[left] = true
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.staying, left)
		close(left)
	}
}

// awaitLeaving reports whether every visitor left in time.
func (v *visitors) awaitLeaving() bool {
	limit := time.After(leaveLimit)
	for left := v.oneStaying(); left != nil; left = v.oneStaying() {
		select {
		case <-left:
		case <-limit:
			return false
		}
	}
	return true
}

func (v *visitors) oneStaying() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	for left := range v.staying {
		return left
	}
	return nil
}

// serveVisit keeps a request open until its client closes it. It writes one byte when the stack begins to stop.
func (s *stack) serveVisit(w http.ResponseWriter, r *http.Request) {
	defer s.visitors.arrive()()
	sender := http.NewResponseController(w)
	_ = sender.Flush() // these fail only if the client has gone
	select {
	case <-s.life.Done():
		_, _ = w.Write([]byte("\n"))
		_ = sender.Flush()
		<-r.Context().Done()
	case <-r.Context().Done():
	}
}

// dismissVisitors ends what other processes run in the stack, once its life has ended.
func (s *stack) dismissVisitors() {
	s.clones.awaitStopped()
	if s.visitors.awaitLeaving() {
		return
	}
	// A visitor may have been suspended. Its command must not outlive the root.
	for _, a := range s.apps {
		if a.box.Root != nil {
			a.cleanups = append(a.cleanups, func() { _, _ = a.box.Root.Tag.End() })
		}
	}
}

var errStackStopped = errors.New("the stack was stopped")

// visit keeps the app's stack from being idle until leave is called.
// The returned context ends when the stack begins to stop, which then waits a little for leave.
func (a *App) visit(outer context.Context) (_ context.Context, leave func(), err error) {
	// The request outlives the caller's context, because the caller then still has a command to end.
	request, hangUp := context.WithCancel(context.WithoutCancel(outer))
	forget := context.AfterFunc(outer, hangUp)
	response, err := send(request, a.Control(), "GET", "/visit", nil) //nolint:bodyclose // closed below
	forget()
	if err != nil {
		hangUp()
		return nil, nil, controlError(outer, err)
	}
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		_, _ = response.Body.Read(make([]byte, 1))
		cancel(&AppError{App: a.Name(), Step: "control", Err: errStackStopped})
	}()
	return ctx, func() {
		cancel(nil)
		hangUp()
		response.Body.Close()
	}, nil
}
