package judge

import (
	"maps"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
)

// Finding the test behind a call costs several times as much as judging it. So when one place repeats an access in a
// tight loop, most repeats are counted for that place without reading the stack.
const (
	// floodAfter is how many repeats in a row make a flood, and floodGap the pause that ends one.
	floodAfter = 200
	floodGap   = time.Millisecond
	// blameInFloodEvery is how many calls of a flood pass between checks.
	blameInFloodEvery = 1024
)

// A ledger counts violations, and finds out who made each one.
type ledger struct {
	violations violation.Set
	history    map[violation.Access]*repeats
	// external is set once the tree has been allowed something that the test cache cannot see.
	external bool
}

// repeats describes the latest attempts at one access.
type repeats struct {
	last  guard.Violation
	at    time.Time
	count int // since the access last came from a new place
}

// add counts a violation, after blame has said who made it. It reports whether the violation is new.
func (l *ledger) add(v guard.Violation, blame func(*guard.Violation)) (_ guard.Violation, isNew bool) {
	access := violation.AccessOf(v)
	r := l.history[access]
	if r == nil {
		if l.violations.Full() {
			return v, l.violations.Add(v)
		}
		if l.history == nil {
			l.history = map[violation.Access]*repeats{}
		}
		r = new(repeats)
		l.history[access] = r
	}
	r.count++
	if r.count <= floodAfter || r.count%blameInFloodEvery == 0 || time.Since(r.at) > floodGap {
		v.Count = 1
		blame(&v)
		r.last = v
	}
	r.at = time.Now()
	if isNew = l.violations.Add(r.last); isNew {
		r.count = 0
	}
	return r.last, isNew
}

// maxUsedFiles bounds the judge's memory. A package that uses more files is not cached.
const maxUsedFiles = 1 << 16

// usedFiles records the paths that the test cache must watch. It is safe for concurrent use.
type usedFiles struct {
	mu         sync.Mutex
	opened     map[string]bool
	overflowed bool
}

func (u *usedFiles) add(path string, opened bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.opened == nil {
		u.opened = map[string]bool{}
	}
	if before, known := u.opened[path]; known || len(u.opened) < maxUsedFiles {
		u.opened[path] = before || opened
	} else {
		u.overflowed = true
	}
}

func (u *usedFiles) list() (opened map[string]bool, overflowed bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.opened), u.overflowed
}
