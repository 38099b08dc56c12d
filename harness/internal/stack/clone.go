package stack

import (
	"context"
	"errors"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
)

// A clone is one more stack from the same spec, with roots and ports of its own. A suite asks for one for each of its
// workers that resets the stack, as workers that shared one would reset it under each other. The suite cannot boot it
// itself, because an isolated suite is under a guard of its own. The copies of a database come from clones too.

// clones holds the clones of one stack.
type clones struct {
	mu sync.Mutex
	// slots says which of root.MaxSiblings places are taken. serial counts the roots made so far.
	slots   [root.MaxSiblings]bool
	serial  int
	closed  bool
	running sync.WaitGroup
}

// reserve returns the identities of the roots of one clone.
func (c *clones) reserve(of *root.Root, count int) (siblings []root.Identity, release func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var taken []int
	for slot := 0; slot < len(c.slots) && len(taken) < count; slot++ {
		if !c.slots[slot] {
			taken = append(taken, slot)
		}
	}
	switch {
	case c.closed:
		return nil, nil, errors.New("the stack is stopping, or is itself a clone")
	case len(taken) < count:
		return nil, nil, errors.New("the stack has too many clones; run fewer workers or tests at once, or reset it")
	}
	for _, slot := range taken {
		c.slots[slot] = true
		c.serial++
		siblings = append(siblings, of.Sibling(slot, c.serial))
	}
	c.running.Add(1)
	return siblings, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, slot := range taken {
			c.slots[slot] = false
		}
		c.running.Done()
	}, nil
}

// awaitStopped returns when every clone has stopped, which the end of the stack's life makes them do.
func (c *clones) awaitStopped() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.running.Wait()
}

// Clone implements control.Host.
func (s *Stack) Clone(ctx context.Context, ready func(control.Handle)) error {
	var (
		clone *Stack
		life  context.Context
		stop  func() error
	)
	err := s.Progress().Step(ctx, "clone", func(step *event.Step) (err error) {
		if clone, life, stop, err = s.startClone(ctx, ""); err == nil {
			step.Result = clone.main().Info().BaseURL
		}
		return err
	})
	if err != nil {
		return err
	}
	ready(clone)
	<-life.Done()
	_ = stop() // Err reports it
	return nil
}

// startClone boots a clone, whose crashes and violations count as this stack's. dataOf is as in Options.
// The caller must call stop, at the latest when life ends. That ends with outer, with this stack and with the clone.
func (s *Stack) startClone(
	outer context.Context, dataOf string,
) (clone *Stack, life context.Context, stop func() error, err error) {
	m := s.members.Load()
	siblings, release, err := s.clones.reserve(s.main().Box.Root, len(m.byName))
	if err != nil {
		return nil, nil, nil, &event.AppError{App: s.plan.Name, Step: "clone", Err: err}
	}
	life, cancel := context.WithCancelCause(outer)
	end := func() { cancel(&event.AppError{App: s.plan.Name, Step: "clone", Err: control.ErrStopped}) }
	forget := context.AfterFunc(s.life, end)
	done := func() {
		forget()
		end()
		release()
	}
	clone, err = New(life, m.plan, Options{
		Learn: s.options.Learn, Held: true, siblings: siblings, origin: s, dataOf: dataOf,
		ForTests: dataOf != "" || s.options.ForTests,
	})
	if err == nil {
		clone.clones.closed = true // the siblings of a sibling would clash with the first root's
		err = clone.Start(life)
	}
	if err != nil {
		if life.Err() == nil || errors.As(err, new(*event.IsolationError)) {
			s.main().Record(err)
		}
		done()
		return nil, nil, nil, err
	}
	context.AfterFunc(clone.life, end)
	return clone, life, func() error {
		defer done()
		err := clone.Stop(true, false)
		// A client may have failed for lack of room, and a stack on disk would not say so.
		if full := clone.CheckRoom(); full != nil && err == nil && !s.main().Box.Root.InMemory() {
			s.Progress().Notice(full.Error())
		}
		s.main().Record(err)
		return err
	}, nil
}
