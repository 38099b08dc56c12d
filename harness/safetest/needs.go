package safetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/gotest"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/pool"
)

// needsGroup names the group that stands for the spec's Needs. Users know no such app, so its events are the tests'.
const needsGroup = "test-needs"

// compileNeeds returns the plan of that group, or nil if the tests need nothing.
func (s Spec) compileNeeds(progress func(harness.Event)) (*plan.App, error) {
	if len(s.Needs) == 0 {
		return nil, nil
	}
	if report := progress; report != nil {
		progress = func(e harness.Event) {
			if e.App == needsGroup {
				e.App = s.Name
			}
			report(e)
		}
	}
	return plan.Compile(harness.Spec{
		Name: needsGroup, Needs: s.Needs, Repo: s.Repo, Base: s.Base, Keep: s.Keep,
		Fallback: s.Fallback, Runner: s.Runner, Progress: progress,
	})
}

// withoutOverrides returns the defaults without the variables, such as PGHOSTADDR, that a service leaves unset because
// they would lead its clients elsewhere.
func withoutOverrides(defaults map[string]string, group *plan.App) map[string]string {
	defaults = maps.Clone(defaults)
	for _, a := range group.Stack() {
		for name, value := range a.Outline().Clients {
			if value == "" {
				delete(defaults, name)
			}
		}
	}
	return defaults
}

// checkAddresses refuses the stack's variables in the settings from which the one policy of all packages is built.
func (s Spec) checkAddresses(addresses environ.Vars) error {
	var errs keyerr.List
	for _, setting := range []struct {
		key   string
		value any
	}{{"allow", s.Allow}, {"ignore", s.Ignore}} {
		_, _ = expand.Word(fmt.Sprint(setting.value), func(name string) (string, bool) { // the sandbox reports errors
			if _, isAddress := addresses.Lookup(name); isAddress {
				err := fmt.Errorf("remove the entry with $%s: tests may already use the apps that they need", name)
				errs.Add(err, setting.key)
			}
			return name, true
		})
	}
	return errs.Err()
}

// placeholders returns the stack's variables with values that stand for those of any stack. A sandbox that is built
// with them is the same in every run, so go's cache does not depend on ports or passwords.
func (r *run) placeholders() environ.Vars {
	if r.needs == nil {
		return nil
	}
	vars := pool.Outline(r.needs)
	for name := range vars {
		vars[name] = placeholder(name)
	}
	return vars
}

func placeholder(name string) string { return "‹" + name + "›" }

func (r *run) newPool(ctx context.Context) (*pool.Pool, error) {
	status, err := r.box.Level(ctx)
	if err != nil {
		return nil, event.ConfigErrors(r.spec.Name, keyerr.At(err, "guard"))
	}
	return pool.New(ctx, r.needs, status)
}

// runWithStack runs a runner other than go test. All its tests share one stack.
func (r *run) runWithStack(ctx context.Context, job sandbox.Job) error {
	stacks, err := r.newPool(ctx)
	if err != nil {
		return err
	}
	loan, err := stacks.Borrow(ctx)
	if err == nil {
		job.Add.Vars, job.Widen = loan.Vars(), loan.Open
		_, err = sandbox.Run(ctx, job)
		if tail, _ := loan.Return(true, err != nil && ctx.Err() == nil); tail != "" {
			r.progress.Emit(event.Event{Kind: event.LogTail, Text: tail})
		}
	}
	return errors.Join(err, stacks.Close())
}

// testWithStacks runs go test, and lends each package a stack. A stack that cannot be made ready ends the run.
func (r *run) testWithStacks(outer context.Context, box *sandbox.Sandbox, driver *gotest.Driver) error {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	stacks, err := r.newPool(ctx)
	if err != nil {
		return err
	}
	var trustPasses func() error
	distrustPasses := sync.OnceValue(func() (err error) {
		trustPasses, err = driver.DistrustPasses()
		return r.progress.Classify(ctx, "test", err)
	})
	stopLending, err := driver.Lend(func(model sandbox.Cell) (sandbox.Cell, func(gotest.Use) gotest.Receipt, error) {
		var loan *pool.Loan
		err := distrustPasses()
		if err == nil {
			loan, err = stacks.Borrow(ctx)
		}
		if err != nil {
			cancel(err)
			return model, nil, err
		}
		return cellFor(model, loan), func(use gotest.Use) gotest.Receipt {
			tail, appFailed := loan.Return(use.Used, use.Failed)
			return gotest.Receipt{LogTail: tail, AppFailed: appFailed}
		}, nil
	})
	if err != nil {
		return errors.Join(r.progress.Classify(ctx, "root", err), stacks.Close())
	}
	version, whyNot := stacks.Version()
	var errs event.ErrorSet
	errs.Add(cmp.Or(r.testGo(ctx, box, driver, version), context.Cause(ctx)))
	finished := ctx.Err() == nil
	cancel(nil) // a wrapper that was killed may have left a boot under way
	stopLending()
	stopErr := stacks.Close()
	if errs.Add(stopErr); trustPasses != nil && finished && stopErr == nil && !stacks.HasChanged() {
		errs.Add(r.progress.Classify(outer, "test", trustPasses()))
	}
	if whyNot != "" {
		r.progress.Notice("no package is cached, because " + whyNot)
	}
	return errors.Join(errs...)
}

// cellFor returns a copy of a cell that was built with the placeholders, which leads to one stack.
func cellFor(model sandbox.Cell, loan *pool.Loan) sandbox.Cell {
	var pairs []string
	for name, value := range loan.Vars() {
		pairs = append(pairs, placeholder(name), value)
	}
	cell := policy.MapStrings(model, strings.NewReplacer(pairs...).Replace)
	loan.Open(&cell.Policy)
	return cell
}
