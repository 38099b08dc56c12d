// Package judge holds what the back ends that report violations have in common. A back end stops a call and reads its
// arguments. This package adds the facts that only the machine knows, asks the policy, and records the outcome.
//
// Of this repository it may import guard, the enforce packages backend, blame, decision, leftfiles and violation, and
// fspath, proc and shm. It must not import a back end.
package judge

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
)

// A Tree holds what the judge knows about one process tree.
type Tree struct {
	policy      *decision.Policy
	onViolation func(guard.Violation)
	stdio       []string // the paths of the program's standard files
	used        usedFiles
	usedPeers   atomic.Bool

	// mu guards the remaining fields. The most common call by far is a permitted one on a file, which needs none of
	// them.
	mu sync.Mutex
	// Sockets may be used by a call that holds the lock.
	Sockets     Sockets
	ledger      ledger
	madeParents map[string]bool      // the missing parents of writable directories that the tree has created
	refusedDirs []string             // the directories refused to os.MkdirAll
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
	goTests         map[string]bool // the directories in which a Go test binary was started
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
		written: map[string]blame.Site{}, goTests: map[string]bool{},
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
		UsedPeers: t.usedPeers.Load() || t.Sockets.reachedPeer, GoTests: slices.Sorted(maps.Keys(t.goTests)),
	}
}

// A Caller is the process, and the test in it, that waits for the answer to a call. Fill, Site, InGoFunction and
// InGoPackages are called with the tree's lock held.
type Caller interface {
	// Fill sets the fields of a violation that say who made it.
	Fill(*guard.Violation)
	Site() blame.Site
	// Executable is the caller's program with symlinks resolved, or "" if that is unknown.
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
	// temporary is the latest path that the call may write as part of an entry of a temporary directory.
	temporary string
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
	if v.Peer {
		c.usedPeers.Store(true)
	}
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

// described returns the violation with the reason, the class and the advice of the verdict.
func described(tried guard.Violation, v decision.Verdict) guard.Violation {
	tried.Reason, tried.Class, tried.Advice = v.Reason, v.Class, v.Detail
	tried.Fix.Program, tried.Fix.Toolchain = v.Wanted, v.Toolchain
	if v.Creates {
		tried.Fix.Allow.Create = []string{tried.Target} // tells the advice that the file is the run's own
	}
	return tried
}

// mayReadStack reports whether the caller's stack may be read only to make a report tidier. Such reads are limited,
// because they would slow down a program that makes very many violations.
func (c *Call) mayReadStack() bool {
	c.stackReads++
	return c.stackReads <= violation.Limit
}

// SignalOutside judges a signal to a process that is not in the tree.
func (c *Call) SignalOutside(name string) syscall.Errno {
	return c.Conclude(c.policy.Signal(name), guard.Violation{Op: guard.Signal, Target: name})
}
