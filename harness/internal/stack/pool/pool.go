// Package pool lends stacks to unit tests. Each borrower has a stack to itself, as it was when it was first ready.
//
// A stack boots only when it is first borrowed, and is reset only if its last borrower used it. There are never more
// stacks than borrowers at one time.
//
// Of the packages that run a stack it may import all.
package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scratchkit/scratchkit/harness/guard"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/stack"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/suite"
)

// A Pool holds stacks of one plan. Its methods are safe for concurrent use.
type Pool struct {
	group          *plan.App
	cannotRedirect bool
	// turn has room for one borrower if the stacks could not be kept apart, and is otherwise nil.
	turn chan struct{}
	// version and whyNot are as stack.Version gave them at the start.
	// changed is set if a borrower got another version.
	version, whyNot string
	changed         atomic.Bool

	mu   sync.Mutex
	idle []*Loan
	// errs are those of the stacks that have stopped.
	errs event.ErrorSet
}

// A Loan is one stack of a pool.
type Loan struct {
	pool  *Pool
	stack *stack.Stack
	// makeReady is what the stack needs before its next borrower: its boot, a reset, or nil for nothing.
	makeReady func(context.Context) error
	booted    bool
}

// New prepares the first stack of a group, and boots no app unless a snapshot has to be made.
// borrowers is the guard under which the borrowers run.
func New(ctx context.Context, group *plan.App, borrowers guard.Status) (*Pool, error) {
	p := &Pool{group: group, cannotRedirect: !borrowers.RedirectsPorts}
	first, err := p.prepare(ctx, false)
	if err != nil {
		return nil, err
	}
	if p.version, p.whyNot, err = first.stack.Version(ctx); err != nil {
		return nil, errors.Join(err, first.stack.Stop(false, true))
	}
	p.idle = []*Loan{first}
	// A second stack would share a given root, or a fixed port that is not redirected, with the first.
	if slices.ContainsFunc(first.stack.All(), func(a *app.App) bool { return len(a.GivenRoots()) > 0 }) ||
		first.stack.HoldsFixedPorts() {
		p.turn = make(chan struct{}, 1)
	}
	return p, nil
}

func (p *Pool) prepare(ctx context.Context, quiet bool) (*Loan, error) {
	s, err := stack.New(ctx, p.group, stack.Options{Quiet: quiet, CannotRedirect: p.cannotRedirect, ForTests: true})
	if err != nil {
		return nil, err
	}
	return &Loan{pool: p, stack: s, makeReady: s.Boot}, s.Prepare(ctx)
}

// Version identifies what borrowers get, so that their results can be cached. If nothing can identify it, Version
// returns "" and a sentence that says why.
func (p *Pool) Version() (version, whyNot string) { return p.version, p.whyNot }

// HasChanged reports whether a borrower got other data than Version stands for, as after an edit during the run.
func (p *Pool) HasChanged() bool { return p.changed.Load() }

// Borrow returns a stack that is ready. The caller must return it.
func (p *Pool) Borrow(ctx context.Context) (l *Loan, err error) {
	if p.turn != nil {
		select {
		case p.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if l = p.takeIdle(); l == nil {
		l, err = p.prepare(ctx, true)
	}
	if err == nil && l.makeReady != nil {
		if err = l.makeReady(ctx); err == nil {
			if version, _, _ := l.stack.Version(ctx); version != p.version { // an error gives no version
				p.changed.Store(true)
			}
		}
	}
	if err == nil {
		l.makeReady, l.booted = nil, true
		l.stack.DropEarlierLogs()
		return l, nil
	}
	if l != nil && l.booted { // a start that fails has stopped its stack, but a reset has not
		err = cmp.Or(l.stack.Stop(false, true), err)
	}
	p.endTurn()
	return nil, err
}

// takeIdle prefers a stack that needs no work.
func (p *Pool) takeIdle() *Loan {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	i := max(0, slices.IndexFunc(p.idle, func(l *Loan) bool { return l.makeReady == nil }))
	l := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return l
}

func (p *Pool) endTurn() {
	if p.turn != nil {
		<-p.turn
	}
}

// Close stops the stacks, which must all have been returned. It reports every crash and violation of their apps.
func (p *Pool) Close() error {
	var stopping sync.WaitGroup
	for _, l := range p.idle {
		stopping.Go(func() { l.stop(false) })
	}
	stopping.Wait()
	return errors.Join(p.errs...)
}

func (l *Loan) stop(failed bool) {
	err := l.stack.Stop(l.booted, failed)
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.pool.errs.Add(err)
}

// Return gives the stack back. used says whether the borrower may have changed it, and failed whether its tests failed.
//
// If they failed after using it, or if an app has failed, the stack is stopped as it is, so that a root that is kept
// shows the failure. Return then gives the end of its logs, and says whether an app failed.
func (l *Loan) Return(used, failed bool) (logTail string, appFailed bool) {
	defer l.pool.endTurn()
	if appFailed = l.stack.Err() != nil; appFailed || used && failed {
		logTail = l.stack.SuiteFailed(context.Background(), "")
		l.stop(true)
		return logTail, appFailed
	}
	if used {
		l.makeReady = l.stack.Reset
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.pool.idle = append(l.pool.idle, l)
	return "", false
}

// Vars returns the variables that lead to the stack.
func (l *Loan) Vars() environ.Vars { return variables(l.pool.group, l.stack.Apps()) }

// Outline returns the names that [Loan.Vars] will have for a group, each with a value that means nothing.
func Outline(group *plan.App) environ.Vars {
	var apps []plan.Info
	for _, a := range group.Stack() {
		apps = append(apps, a.Outline())
	}
	return variables(group, apps)
}

func variables(group *plan.App, apps []plan.Info) environ.Vars {
	i := slices.IndexFunc(apps, func(info plan.Info) bool { return info.Name == group.Name })
	own := environ.Vars{"SCRATCH_CONTROL": apps[i].Control}
	return plan.NewAddresses(slices.Delete(apps, i, i+1)).AddTo(own)
}

// Open lets tests use the stack as a suite may: they can connect to it, write in its roots and ask for clones.
func (l *Loan) Open(p *decision.Policy) { suite.OpenStack(p, l.pool.group, l.stack.Apps()) }
