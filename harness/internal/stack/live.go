package stack

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// LockStart waits until no other process is booting a detached stack of the app.
func LockStart(ctx context.Context, main *plan.App) (unlock func(), err error) {
	repo, err := app.Repo(main)
	if err != nil {
		return nil, err
	}
	progress := event.NewReporter(main.Name, main.Progress)
	waiting := sync.OnceFunc(func() { progress.Notice("waiting for another process, which is booting this stack") })
	unlock, err = main.Base.LockStart(ctx, repo, main.Name, waiting)
	return unlock, progress.Classify(ctx, "root", err)
}

// announce marks the main root of a live stack that is booting, so that `down` can reach it.
func (s *Stack) announce() error {
	if !s.isLive() {
		return nil
	}
	return s.main().Box.Root.SetStack(root.Stack{Control: s.main().Info().Control, Detached: s.options.Detached})
}

// portNames lists the names of the ports of some apps.
func portNames(plans []*plan.App) (names []string) {
	for _, p := range plans {
		for _, port := range p.Ports {
			names = append(names, port.Name)
		}
	}
	return names
}

// Publish marks the roots of a stack that has started, so that other processes find it.
func (s *Stack) Publish() error {
	main := s.main().Box
	if s.options.Detached {
		if err := root.CheckPrivate(main.Root.Path); err != nil {
			return err
		}
		// mage and go run remove their binary when the command that started this process ends.
		if err := reexec.PreserveSelf(main.Private("keeper")); err != nil {
			return err
		}
	}
	// The main root comes last, and a search passes over a stack without it.
	for _, a := range s.All() {
		if err := s.publish(a); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) publish(a *app.App) error {
	return a.Box.Root.SetStack(root.Stack{
		Main: filepath.Base(s.main().Box.Root.Path), Control: a.Info().Control, Detached: s.options.Detached,
	})
}

// unpublish hides the root of an app that has left the stack from those who search for the app.
func (s *Stack) unpublish(a *app.App) error {
	return a.Box.Root.SetStack(root.Stack{Main: filepath.Base(s.main().Box.Root.Path), Detached: s.options.Detached})
}

// Down implements control.Handle. During the start, it cancels that.
func (s *Stack) Down(context.Context) error {
	if !s.options.Held {
		err := errors.New("the stack is not a live one: it ends with the run or the program that started it")
		return &event.ConfigError{App: s.plan.Name, Err: err}
	}
	return s.Stop(true, false)
}

// AwaitAnswers waits, for a bounded time, until the requests to a stack that has stopped are answered. Call it before
// the process exits, since one of them may be the request that stopped it.
func (s *Stack) AwaitAnswers() { s.visitors.requests.await() }

// Use implements control.Host.
func (s *Stack) Use() (done func()) { return s.visitors.requests.add() }

// Visit implements control.Handle.
func (s *Stack) Visit(outer context.Context) (_ context.Context, leave func(), _ error) {
	done, left := s.Use(), s.visitors.staying.add()
	ctx, cancel := context.WithCancelCause(outer)
	release := context.AfterFunc(s.life, func() { cancel(&event.AppError{Step: "control", Err: control.ErrStopped}) })
	return ctx, func() {
		release()
		cancel(nil)
		left()
		done()
	}, nil
}

// dismissVisitors waits for what others run in the stack, once its life has ended. It reports whether all of it ended.
func (s *Stack) dismissVisitors() bool {
	s.clones.awaitStopped()
	return s.visitors.staying.await()
}

// leaveLimit is how long a stack that stops waits for its visitors.
const leaveLimit = 5 * time.Second

// visitors tracks the use that others make of a stack.
type visitors struct {
	// requests are those under way. staying are the visits, which must end before the stack does.
	requests, staying counter
}

// idleFor returns how long nobody has used the stack. Before the first use, that is longer than it has been up.
func (v *visitors) idleFor() time.Duration {
	c := &v.requests
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count > 0 {
		return 0
	}
	return time.Since(c.changed)
}

// A counter is a sync.WaitGroup whose wait is bounded, and may overlap with additions.
type counter struct {
	mu      sync.Mutex
	count   int
	changed time.Time
	// zero is closed when count returns to 0.
	zero chan struct{}
}

func (c *counter) add() (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count++; c.count == 1 {
		c.zero = make(chan struct{})
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.changed = time.Now()
		if c.count--; c.count == 0 {
			close(c.zero)
		}
	}
}

// await reports whether the count was 0 within leaveLimit.
func (c *counter) await() bool {
	c.mu.Lock()
	count, zero := c.count, c.zero
	c.mu.Unlock()
	if count == 0 {
		return true
	}
	select {
	case <-zero:
		return true
	case <-time.After(leaveLimit):
		return false
	}
}
