// Package judge is what the back ends that name violations have in common. A back end stops a call and finds out what
// it names. This package adds the facts that the machine holds, asks the policy, and records the outcome.
package judge

import (
	"slices"
	"sync"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
)

// A Tree holds what is known of one process tree.
type Tree struct {
	policy      *decision.Policy
	onViolation func(guard.Violation)
	stdio       []string // the paths of the program's standard files
	used        usedFiles

	// mu guards the rest. A permitted call on a file, which is by far the most common, needs none of it.
	mu sync.Mutex
	// Sockets may be used by a call that holds the lock.
	Sockets     Sockets
	ledger      ledger
	madeParents map[string]bool      // the missing parents of writable folders that the tree has created
	refusedDirs []string             // the folders refused to os.MkdirAll
	copies      map[fileVersion]bool // whether a file is a copy of the test binary
	multipath   map[attempt]int      // refused Multipath TCP listeners that will be tried again as plain TCP
	stackReads  int

	pending         pendingDials
	notes           notes
	ignored         []guard.Violation
	ignoredCount    int
	created         createdFiles
	written         map[string]blame.Site
	writtenOverflow int
	looks           []guard.Written
	ended           bool
}

// NewTree prepares for a tree that has not started yet.
func NewTree(c backend.Config) *Tree {
	return &Tree{
		policy: c.Policy, onViolation: c.OnViolation, stdio: c.StdioPaths(), Sockets: newSockets(c.Policy),
		madeParents: map[string]bool{}, copies: map[fileVersion]bool{}, multipath: map[attempt]int{},
		pending: pendingDials{byAddress: map[localAddress]*ledger{}},
		notes:   notes{seen: map[noteKey]bool{}, entries: map[string]int{}},
		created: newCreatedFiles(c),
		written: map[string]blame.Site{},
	}
}

// Findings includes every call that has been answered so far.
func (t *Tree) Findings() backend.Findings {
	t.mu.Lock()
	defer t.mu.Unlock()
	touched, overflowed := t.used.list()
	return backend.Findings{
		Violations: t.ledger.violations.List(), Omitted: t.ledger.violations.Omitted(),
		Touched: touched, External: t.ledger.external || overflowed,
		Noted: t.notes.list.List(), Ignored: slices.Clone(t.ignored), IgnoredCount: t.ignoredCount,
		Looks: slices.Clone(t.looks), Written: t.listWritten(),
	}
}

// A Caller is the process, and the test in it, that waits for the answer to a call.
// Fill, Site and the questions about Go's stack are asked under the tree's lock.
type Caller interface {
	// Fill sets the fields of a violation that say who made it.
	Fill(*guard.Violation)
	Site() blame.Site
	// Executable is the caller's program with links resolved, or "" if that is unknown.
	Executable() string
	Args() []string
	// InGoFunction and InGoPackages are explained at blame.Tracker.
	InGoFunction(name string) bool
	InGoPackages(prefix string) bool
	// Dying reports whether the process is ending, so that its call will never run.
	Dying() bool
}

// A Call is one question about a tree. Its methods return the error with which the call must fail, or 0.
type Call struct {
	*Tree
	Caller Caller
	locked bool
}

// NewCall begins a call, which must be ended with Done.
func (t *Tree) NewCall(by Caller) Call { return Call{Tree: t, Caller: by} }

// Lock takes the tree's lock until Done. It may be called more than once.
func (c *Call) Lock() {
	if !c.locked {
		c.mu.Lock()
		c.locked = true
	}
}

// Done releases the lock, if the call has taken it.
func (c *Call) Done() {
	if c.locked {
		c.locked = false
		c.mu.Unlock()
	}
}

// Conclude records the violation if the verdict is one, and returns the answer to the call.
func (c *Call) Conclude(v decision.Verdict, tried guard.Violation) syscall.Errno {
	c.Lock()
	c.ledger.external = c.ledger.external || v.External
	if v.Ignored {
		c.noteIgnored(tried)
	}
	if v.Reason == "" {
		return v.Errno
	}
	// What was read from a process as it died may be wrong, and its call will never run.
	if v.Reason != guard.ReasonHome && c.Caller.Executable() == "" && c.Caller.Dying() {
		return v.Errno
	}
	tried = described(tried, v)
	if v.Noted {
		c.note(v, tried)
		return v.Errno
	}
	if found, isNew := c.ledger.add(tried, c.Caller.Fill); isNew {
		c.onViolation(found)
	}
	return v.Errno
}

// noteIgnored keeps the first few distinct accesses that `ignore` blocked, as they may explain a failed test.
func (c *Call) noteIgnored(tried guard.Violation) {
	const most = 5
	c.ignoredCount++
	same := func(v guard.Violation) bool { return v.Op == tried.Op && v.Target == tried.Target }
	if len(c.ignored) < most && !slices.ContainsFunc(c.ignored, same) {
		c.ignored = append(c.ignored, guard.Violation{Op: tried.Op, Target: tried.Target})
	}
}

// described adds what a verdict says about a violation.
func described(tried guard.Violation, v decision.Verdict) guard.Violation {
	tried.Reason, tried.Class, tried.Advice = v.Reason, v.Class, v.Detail
	tried.Fix.Program, tried.Fix.Toolchain = v.Wanted, v.Toolchain
	if v.Creates {
		tried.Fix.Allow.Create = []string{tried.Target} // tells the advice that the file is the run's own
	}
	return tried
}

// mayReadStack limits the reads of a stack that only make a report tidier. They would slow a flood of violations.
func (c *Call) mayReadStack() bool {
	c.stackReads++
	return c.stackReads <= violation.Limit
}

// SignalOutside judges a signal to a process that is not in the tree.
func (c *Call) SignalOutside(name string) syscall.Errno {
	return c.Conclude(c.policy.Signal(name), guard.Violation{Op: guard.Signal, Target: name})
}
