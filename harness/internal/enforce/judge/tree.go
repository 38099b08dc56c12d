// Package judge is what the back ends that name violations have in common. A back end stops a call and finds out what
// it names. This package adds the facts that the machine holds, asks the policy, and records the outcome.
package judge

import (
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
)

// A Tree holds what is known of one process tree.
type Tree struct {
	policy      *guard.Policy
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
