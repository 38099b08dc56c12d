// Package suite runs an app's suites against a stack that is up, in this process or in another.
//
// Of the packages that run a stack it imports event, plan, control and app. It knows a stack only by its Handle.
package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// Options is harness.SuiteOptions.
type Options struct {
	Name                  string
	Args                  []string
	Stdin, Stdout, Stderr *os.File
	Learn                 bool
}

// A Run is the suites that one call runs.
type Run struct {
	// KeepData leaves out the reset between two suites.
	KeepData bool

	app     *plan.App
	suites  []plan.Suite
	options Options
	// spare starts the next suite.
	spare app.Spare
	// prepared is the sandbox of the first suite.
	prepared *sandbox.Prepared
	// StandBy starts the first suite's supervisor and makes its sandbox while the app is still booting.
	// [Run.Close] undoes that if no suite ran.
	StandBy func()

	// These are set by Against.
	stack    control.Handle
	progress event.Reporter
}

// Pick returns the suites that the options ask for. It finds a bad one before the app is booted for nothing.
func Pick(ctx context.Context, p *plan.App, o Options) (*Run, error) {
	suites, err := pick(p, o)
	if err != nil {
		return nil, event.ConfigErrors(p.Name, err)
	}
	r := &Run{app: p, suites: suites, options: o, spare: app.Spare{Runner: p.Runner, Dismiss: func() {}}}
	r.StandBy = func() { r.standBy(ctx) }
	return r, Preflight(ctx, app.NewPreflight(nil), p, suites)
}

func pick(p *plan.App, o Options) ([]plan.Suite, error) {
	suites := p.Suites
	var labels []string
	for _, s := range suites {
		labels = append(labels, s.Label(p.Name))
	}
	switch i := slices.IndexFunc(suites, func(s plan.Suite) bool { return s.Name == o.Name }); {
	case i >= 0:
		suites = suites[i : i+1]
	case o.Name != "":
		known := cmp.Or(strings.Join(labels, ", "), "none")
		return nil, keyerr.At(fmt.Errorf("there is no suite %q; the app has %s", o.Name, known), "suites")
	case len(suites) == 0:
		suites = []plan.Suite{{Key: []string{"suite"}, Short: true}}
	case len(suites) > 1 && len(o.Args) > 0:
		err := fmt.Errorf("the words after -- are for one suite; run one of %s", strings.Join(labels, ", "))
		return nil, keyerr.At(err, "suites")
	}
	if !suites[0].Run.IsSet() && len(o.Args) == 0 {
		return nil, keyerr.At(errors.New("the app has no suite; give it one, or put a command after --"), "suite")
	}
	return suites, nil
}

// Preflight expands the settings of some of an app's suites, as their run will. A suite runs only if its own app is
// the one that was asked for, so it gets the addresses of just the apps that this one needs.
func Preflight(ctx context.Context, machine *app.Preflight, p *plan.App, suites []plan.Suite) error {
	var errs keyerr.List
	var levelErr error
	for _, s := range suites {
		// Most suites use only direct needs, and to list all others for every app would take quadratic time.
		err := checkVariables(ctx, p, s, plan.Outlines(append(slices.Clone(p.Needs), p)))
		if err != nil {
			err = checkVariables(ctx, p, s, plan.Outlines(p.Stack()))
		}
		errs.Add(s.Locate(errors.Join(err, app.CheckShell(s.Run))))
		if !s.Unguarded {
			levelErr = machine.CheckLevel(ctx, p, false)
		}
	}
	return errors.Join(event.ConfigErrors(p.Name, errs.Err()), levelErr)
}

func checkVariables(ctx context.Context, p *plan.App, s plan.Suite, stack plan.Addresses) error {
	self := p.Outline()
	self.OwnEnv = p.OwnEnv(func(string) (string, bool) { return plan.Unknown, true })
	given := p.SuiteVariables(self, stack, "")
	if s.Unguarded {
		_, _, err := unguardedCommand(s, "", stack, given)
		return err
	}
	return app.WithToolchains(ctx, p, s.Toolchains, func(kit toolchain.Kit) error {
		vars := environ.Layout(plan.Unknown, plan.Unknown, nil)
		maps.Copy(vars, given)
		envErr := vars.Finish(kit, s.PassWithout(given.Lookup), s.Env)
		_, runErr := s.Run.Expand(vars.Lookup)
		if unknown, ok := errors.AsType[*expand.UnknownError](runErr); ok {
			names := strings.Join(slices.Sorted(maps.Keys(given)), ", ")
			unknown.Advice = "this suite gets " + names + ". For another, " + unknown.Advice
		}
		return errors.Join(envErr, runErr, policy.CheckVariables(s.Allow, s.Ignore, vars.Lookup))
	})
}

func (r *Run) standBy(ctx context.Context) {
	const afterTheAppsStart = 30 * time.Millisecond // so that the two do not compete for processors
	r.spare.Runner, r.spare.Dismiss = sandbox.StandBy(r.app.Runner, true, afterTheAppsStart)
	// The suite reports any error when it starts.
	if repo, dir, err := r.dirs(); err == nil && !r.suites[0].Unguarded {
		if spec, err := r.sandboxSpec(r.suites[0], repo); err == nil {
			r.prepared = sandbox.Prepare(ctx, spec, dir, afterTheAppsStart)
		}
	}
}

// Close undoes StandBy.
func (r *Run) Close() {
	r.spare.Dismiss()
	r.prepared.Dismiss()
}

// CheckStack fails if a stack that is up lacks the display or an app of the plan. The suite's variables would then be
// missing, or lead to the developer's own.
func (r *Run) CheckStack(stack control.Handle, name string) error {
	self := control.Describe(stack, name)
	if r.app.Display && self.Display == nil {
		err := errors.New("the stack that is up has no display; stop it and start it again")
		return &event.ConfigError{App: r.app.Name, Key: []string{"display"}, Err: err}
	}
	for _, one := range r.app.Stack() {
		if one.Name != self.Name && !slices.Contains(self.NeedNames, one.Name) {
			err := fmt.Errorf("the stack that is up has no app %q; stop it and start it again", one.Name)
			return &event.ConfigError{App: r.app.Name, Key: []string{"needs"}, Err: err}
		}
	}
	return nil
}

// Against runs the suites in order, with a reset between them. It goes on after a suite whose tests failed, so that one
// run gives all results. It does not return the violations and crashes of apps, because the stack reports those.
func (r *Run) Against(ctx context.Context, stack control.Handle, progress event.Reporter) error {
	r.stack, r.progress = stack, progress
	var errs []error
	for i, s := range r.suites {
		if i > 0 && !r.KeepData {
			if err := r.reset(ctx); err != nil {
				return errors.Join(append(errs, err)...)
			}
		}
		stackFailed, err := r.runOne(ctx, s)
		errs = append(errs, err)
		goesOn := event.ExitCode(err) <= 1 || event.ExitCode(err) == 3 && r.options.Learn
		if stackFailed || !goesOn || ctx.Err() != nil {
			break
		}
	}
	return errors.Join(errs...)
}

// reset shows the step itself, because a stack of another process shows its steps only to its own user.
func (r *Run) reset(ctx context.Context) error {
	r.progress.Suite = ""
	return r.progress.Step(ctx, "reset", func(*event.Step) error { return r.stack.Reset(event.WithoutSteps(ctx)) })
}

func (r *Run) runOne(outer context.Context, s plan.Suite) (stackFailed bool, err error) {
	ctx, release := r.stack.Watch(outer)
	defer release()
	if r.stackHasFailed() {
		return true, nil // the alarm came before the watch
	}
	r.progress.Suite = s.Label(r.app.Name)
	err = r.progress.Step(ctx, "suite", func(*event.Step) error { return r.runCommand(ctx, s) })
	stackFailed = r.stackHasFailed()
	// If an app's failure cancelled the suite, drop the suite's exit error and keep its violations.
	if errors.Is(err, control.ErrAlarm) {
		isolation, hasViolations := errors.AsType[*event.IsolationError](err)
		if err = nil; hasViolations {
			err = isolation
		}
		if !stackFailed {
			crash := errors.New("it was ended by the crash of an app, which has been restarted since")
			err = errors.Join(err, &event.AppError{App: r.app.Name, Step: "suite", Err: crash})
		}
	}
	if outer.Err() == nil && (err != nil || stackFailed) {
		if tail := r.stack.SuiteFailed(outer, s.Name); tail != "" {
			r.progress.Emit(event.Event{Kind: event.LogTail, Text: tail})
		}
	}
	return stackFailed, err
}

func (r *Run) stackHasFailed() bool {
	err := r.stack.Err()
	return err != nil && (!r.options.Learn || event.HasFailure(err))
}
