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
// itself, because an isolated suite is under a guard of its own.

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
		return nil, nil, errors.New("the stack has too many clones; use fewer workers")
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

// Clone implements control.Host. The crashes and violations of a clone count as this stack's.
func (s *Stack) Clone(outer context.Context, name string, ready func(control.Handle)) error {
	ctx, cancel := context.WithCancel(outer)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	siblings, release, err := s.clones.reserve(s.byName[name].Box.Root, len(s.All()))
	if err != nil {
		return &event.AppError{App: s.plan.Name, Step: "clone", Err: err}
	}
	defer release()
	var clone *Stack
	err = s.Progress().Step(ctx, "clone", func(step *event.Step) (err error) {
		if clone, err = New(ctx, s.plan, Options{Learn: s.options.Learn, Held: true, siblings: siblings}); err != nil {
			return err
		}
		clone.clones.closed = true // the siblings of a sibling would clash with the first root's
		if err = clone.Start(ctx); err == nil {
			step.Result = clone.main().Info().BaseURL
		}
		return err
	})
	if err != nil {
		if ctx.Err() == nil || errors.As(err, new(*event.IsolationError)) {
			s.main().Record(err)
		}
		return err
	}
	ready(clone)
	select {
	case <-clone.life.Done():
	case <-ctx.Done():
	}
	s.main().Record(clone.Stop(true, false))
	return nil
}
