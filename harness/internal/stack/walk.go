package stack

import (
	"context"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
)

// A graph orders work on some of its nodes. The order also holds through the nodes that are left out.
type graph[Node comparable] struct {
	nodes        []Node
	needs, users map[Node][]Node
}

// add adds a node, after those that it needs.
func (g *graph[Node]) add(node Node, needs []Node) {
	if g.needs == nil {
		g.needs, g.users = map[Node][]Node{}, map[Node][]Node{}
	}
	g.nodes, g.needs[node] = append(g.nodes, node), needs
	for _, need := range needs {
		g.users[need] = append(g.users[need], node)
	}
}

// up does work for each of some nodes after those that it needs, and down does so after those that need it.
func (g *graph[Node]) up(some []Node, work func(Node))   { g.walk(some, g.needs, work) }
func (g *graph[Node]) down(some []Node, work func(Node)) { g.walk(some, g.users, work) }

// walk calls work for some nodes at once, but for each only once the nodes that after lists are done. It is the one
// walk of a stack: starts and resets follow the needs, and stops go against them.
func (g *graph[Node]) walk(some []Node, after map[Node][]Node, work func(Node)) {
	done := make(map[Node]chan struct{}, len(g.nodes))
	for _, node := range g.nodes {
		done[node] = make(chan struct{})
	}
	var all sync.WaitGroup
	for _, node := range g.nodes {
		all.Go(func() {
			defer close(done[node])
			for _, earlier := range after[node] {
				<-done[earlier]
			}
			if slices.Contains(some, node) {
				work(node)
			}
		})
	}
	all.Wait()
}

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
		cancel(control.ErrAlarm)
	}
}
