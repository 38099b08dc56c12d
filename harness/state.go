package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// state is what has become of an app so far.
type state struct {
	mu sync.Mutex
	// running is the app's present tree, if it has one.
	running *process
	// failures are deaths, failed steps and failed proofs.
	failures []error
	// blocked holds the violations of trees that are gone.
	blocked ledger
	// heard holds each violation as it was announced. For a tree whose start it
	// cut short there is no Result, and this is the only record.
	heard map[string]guard.Violation
}

// A process is one boot of the app.
type process struct {
	command.Process
	// logged is where its output starts.
	logged int64
	// held has the inodes of its sockets at the last look, which only a boot or a proof takes.
	held map[uint64]bool
	// The rest is guarded by state.mu.
	ready, retired bool
	death          error
}

func (a *instance) current() *process {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.running
}

func (a *instance) record(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && !slices.ContainsFunc(a.failures, func(known error) bool { return known.Error() == err.Error() }) {
		a.failures = append(a.failures, err)
	}
}

// lose records that the app is down, and tells whoever waits on it.
func (a *instance) lose(err error) {
	a.record(err)
	a.group.dieOnce.Do(func() { close(a.group.died) })
	a.group.alarms.raise()
}

// enlist makes the end of a tree a death from now on. It fails if that end has been seen already.
func (a *instance) enlist(p *process) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.ready = !p.retired
	return p.ready
}

// retire takes over the result of a tree that is gone, once, and returns its death if it was one.
func (a *instance) retire(p *process) error {
	result := p.Result()
	a.mu.Lock()
	first := !p.retired
	if p.retired = true; first {
		a.blocked.add(result)
		if p.ready && (!result.Stopped || result.Failure != "") {
			cause := fmt.Errorf("died while it was in use: %w", ending(result))
			p.death = &AppError{App: a.spec.Name, Step: "app", Err: cause, LogTail: a.tail(p.logged)}
			a.failures = append(a.failures, p.death)
		}
	}
	death := p.death
	a.mu.Unlock()
	if first && death != nil {
		a.lose(death)
	}
	return death
}

// ending describes any end, since for an app an exit with 0 is a failure too.
func ending(result command.Result) error { return cmp.Or(result.Err(), errors.New("exit code 0")) }

func gone(p command.Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// err joins the app's failures and violations, those of the running tree included.
func (a *instance) err() error {
	var live command.Result
	p := a.current()
	if p != nil && gone(p) {
		_ = a.retire(p) // among the failures below
	} else if p != nil {
		live = p.Result()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	errs := slices.Clone(a.failures)
	all := ledger{slices.Clone(a.blocked.violations), a.blocked.omitted}
	if p != nil && !p.retired {
		all.add(live)
	}
	all.include(a.heard)
	if len(all.violations) > 0 {
		for i, v := range all.violations {
			all.violations[i] = a.advise(v)
		}
		errs = append(errs, &IsolationError{App: a.spec.Name, Violations: all.violations, Omitted: all.omitted})
	}
	return errors.Join(errs...)
}

func (a *instance) advise(v guard.Violation) guard.Violation {
	v.App = a.spec.Name
	return a.inputs.Advise(v)
}

// violated hears of a violation as it happens.
func (a *instance) violated(v guard.Violation) {
	a.mu.Lock()
	_, known := a.heard[identity(v)]
	fresh := !known && len(a.heard) < maxViolations
	if fresh {
		if a.heard == nil {
			a.heard = map[string]guard.Violation{}
		}
		a.heard[identity(v)] = v
	}
	a.mu.Unlock()
	if fresh {
		a.emit(Event{Kind: Violated, Violation: a.advise(v)})
	}
	a.group.alarms.raise()
}

// maxViolations bounds what is kept over any number of restarts.
const maxViolations = 1000

// A ledger holds each distinct violation once.
type ledger struct {
	violations []guard.Violation
	omitted    int
}

func identity(v guard.Violation) string { return v.Process + "\x00" + v.Reason + "\x00" + v.What() }

func (l *ledger) add(result command.Result) {
	l.omitted += result.Omitted
	if len(result.Violations) == 0 {
		return
	}
	index := map[string]int{}
	for i, v := range l.violations {
		index[identity(v)] = i
	}
	for _, v := range result.Violations {
		if i, ok := index[identity(v)]; ok {
			l.violations[i].Count += v.Count
		} else if len(l.violations) < maxViolations {
			index[identity(v)], l.violations = len(l.violations), append(l.violations, v)
		} else {
			l.omitted += v.Count
		}
	}
}

// include adds those violations, by identity, that the ledger lacks and has room for.
func (l *ledger) include(violations map[string]guard.Violation) {
	missing := maps.Clone(violations)
	for _, v := range l.violations {
		delete(missing, identity(v))
	}
	for _, id := range slices.Sorted(maps.Keys(missing)) {
		if len(l.violations) < maxViolations {
			l.violations = append(l.violations, missing[id])
		}
	}
}

var errAlarm = errors.New("cut short by a violation or a failed app")

// alarms cut work short when an app of the group violates, fails or dies.
type alarms struct {
	mu       sync.Mutex
	watchers map[context.Context]context.CancelCauseFunc
}

// watch gives a context that the next alarm ends.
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
		cancel(errAlarm)
	}
}
