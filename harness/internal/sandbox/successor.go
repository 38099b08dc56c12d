package sandbox

import "context"

// Successor returns a sandbox with other settings in the same root. The caller builds its environment and its policy
// while commands still run in s. It then calls either [Sandbox.TakeOver] or [Sandbox.Abandon] on the successor.
func (s *Sandbox) Successor(spec Spec) *Sandbox {
	next := New(context.Background(), spec)
	next.Root, next.Cell = s.Root, Cell{Root: s.Cell.Root, Dir: s.Cell.Dir}
	return next
}

// TakeOver makes s the one that has the root, and the violations so far. A command that still runs in the earlier
// sandbox must be recorded in s.
func (s *Sandbox) TakeOver(earlier *Sandbox) {
	from, to := &earlier.violations, &s.violations
	from.mu.Lock()
	to.mu.Lock()
	to.ended.Merge(from.ended.List(), from.ended.Omitted())
	to.announced.Merge(from.announced.List(), 0)
	to.mu.Unlock()
	from.mu.Unlock()
	earlier.Abandon()
}

// Abandon is Close for a sandbox whose root belongs to another.
func (s *Sandbox) Abandon() {
	_, _ = s.level() // wait for the process that tries the level
	for _, cache := range s.caches {
		cache.Close()
	}
	s.caches = nil
}
