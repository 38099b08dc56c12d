package harness

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// A clone is one more stack from the same spec, with roots and ports of its own. A suite asks for one for each of its
// workers that resets the stack, as workers that shared one would reset it under each other. The suite cannot boot it
// itself, because an isolated suite is under a guard of its own.

// allowClones lets a suite use the clones that it asks an app for, as it may use that app's own stack.
func allowClones(p *guard.Policy, app appInfo) {
	roots, tags := root.Siblings(app.Root, proc.Tag(app.Tag))
	p.PeerTags = append(p.PeerTags, tags...)
	p.Grant.Write, p.Grant.Connect = append(p.Grant.Write, roots), append(p.Grant.Connect, roots)
}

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

// serveClone boots a clone and describes its app of the same name on one line. The clone stays until it is told to go
// down, or the client closes the request. Its crashes and violations count as this stack's.
func (a *instance) serveClone(w http.ResponseWriter, r *http.Request) {
	s, main := a.stack, a.stack.main()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	siblings, release, err := s.clones.reserve(a.box.Root, len(s.apps))
	if err != nil {
		writeReply(w, main.app, &AppError{App: main.spec.Name, Step: "clone", Err: err}, http.StatusConflict)
		return
	}
	defer release()
	var clone *stack
	err = main.progress.step(ctx, "clone", func(step *step) (err error) {
		if clone, err = s.startClone(ctx, siblings); err == nil {
			step.result = clone.main().app.BaseURL()
		}
		return err
	})
	if err != nil {
		if ctx.Err() == nil || errors.As(err, new(*IsolationError)) {
			main.health.record(err)
		}
		writeReply(w, main.app, err, http.StatusInternalServerError)
		return
	}
	writeReply(w, clone.apps[slices.Index(s.apps, a)].app, nil, http.StatusOK)
	_ = http.NewResponseController(w).Flush() // fails only if the client has gone
	select {
	case <-clone.held.downed:
	case <-ctx.Done():
	}
	main.health.record(clone.stop(stopOptions{prove: true}))
}

func (s *stack) startClone(ctx context.Context, siblings []root.Identity) (*stack, error) {
	clone, err := newStack(ctx, withoutOutput(s.main().spec))
	if err != nil {
		return nil, err
	}
	clone.learning, clone.held = s.learning, &holder{downed: make(chan struct{})}
	clone.clones.closed = true // the siblings of a sibling would clash with the first root's
	for i, a := range clone.apps {
		a.box.Spec.Identity = siblings[i]
	}
	return clone, clone.start(ctx)
}

// withoutOutput returns a spec that reports to nobody, as the caller could not tell a clone's apps from its own.
func withoutOutput(spec Spec) Spec {
	spec.Progress, spec.Log, spec.Needs = nil, nil, slices.Clone(spec.Needs)
	for i, need := range spec.Needs {
		spec.Needs[i] = withoutOutput(need)
	}
	return spec
}
