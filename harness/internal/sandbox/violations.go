package sandbox

import (
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/event"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
)

// A collector holds the violations of all commands of a sandbox.
type collector struct {
	mu sync.Mutex
	// ended holds those of the commands that have ended.
	ended violation.Set
	// announced holds each one as it happened. If a violation cancels the start of its own command, that command has
	// no Result, and this is the only record.
	announced violation.Set
}

// announce is called as each violation happens.
func (s *Sandbox) announce(v guard.Violation) {
	s.violations.mu.Lock()
	first := v.Pending || s.violations.announced.Add(v)
	s.violations.mu.Unlock()
	if first {
		s.Spec.Progress.Emit(event.Event{Kind: event.Violated, Violation: s.Advise(v, s.Cell.Dir)})
	}
	if s.Spec.OnViolation != nil {
		s.Spec.OnViolation()
	}
}

// Record takes the violations of a command that has ended. Call it once for each command.
func (s *Sandbox) Record(result command.Result) {
	s.violations.mu.Lock()
	defer s.violations.mu.Unlock()
	s.violations.ended.Merge(result.Violations, result.Omitted)
}

// Violations returns every violation so far, with advice, and the number of blocked calls that are not listed.
// running holds the current results of the commands that have not been recorded yet.
func (s *Sandbox) Violations(running ...command.Result) (list []guard.Violation, omitted int) {
	all := s.violations.with(running)
	list = all.List()
	for i, v := range list {
		list[i] = s.Advise(v, s.Cell.Dir)
	}
	return list, all.Omitted()
}

func (c *collector) with(running []command.Result) *violation.Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := new(violation.Set)
	all.Merge(c.ended.List(), c.ended.Omitted())
	for _, result := range running {
		all.Merge(result.Violations, result.Omitted)
	}
	for _, v := range c.announced.List() {
		if !all.Has(v) && !all.Full() {
			all.Add(v)
		}
	}
	return all
}
