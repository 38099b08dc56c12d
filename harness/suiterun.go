package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// A suiteRun runs suites against an app that is ready. Another process may run that app, so it needs only what the
// control socket describes.
type suiteRun struct {
	app      *App
	spec     Spec
	options  SuiteOptions
	progress reporter
	// runner starts the next suite.
	runner command.Runner
}

func newSuiteRun(app *App, spec Spec, o SuiteOptions) *suiteRun {
	r := &suiteRun{app: app, spec: spec, options: o, runner: spec.Runner}
	r.progress = reporter{app: spec.Name, receive: spec.Progress, mu: new(sync.Mutex)}
	if app.local != nil {
		r.progress.mu = &app.local.stack.progressMu
	}
	return r
}

// standBy starts the first suite's supervisor while the app, which this process runs, is still booting.
func (r *suiteRun) standBy() {
	const afterTheAppsStart = 30 * time.Millisecond // so that the two do not compete for processors
	a := r.app.local
	runner, dismiss := sandbox.StandBy(a.spec.Runner, true, afterTheAppsStart)
	r.runner, a.cleanups = runner, append(a.cleanups, dismiss)
}

// runAll goes on after a suite whose tests failed, so that one run gives all results. Any other error ends it.
// It does not return the violations and crashes of apps, because the stack reports those.
func (r *suiteRun) runAll(ctx context.Context, suites []Suite) error {
	logs := r.app.followLogs()
	defer logs.close()
	var errs []error
	for i, u := range suites {
		if i > 0 {
			if err := r.reset(ctx); err != nil {
				return errors.Join(append(errs, err)...)
			}
			r.runner = r.spec.Runner
		}
		stackFailed, err := r.runOne(ctx, u, logs)
		errs = append(errs, err)
		goesOn := ExitCode(err) <= 1 || ExitCode(err) == 3 && r.options.Learn
		if stackFailed || !goesOn || ctx.Err() != nil {
			break
		}
	}
	return errors.Join(errs...)
}

// reset shows the step itself if another process runs the stack, because that one shows it only to its own user.
func (r *suiteRun) reset(ctx context.Context) (err error) {
	if r.app.remote == nil {
		return r.app.Reset(ctx)
	}
	r.progress.suite = ""
	_ = r.progress.step(ctx, "reset", func(*step) error {
		err = r.app.Reset(ctx)
		return err
	})
	return err
}

func (r *suiteRun) runOne(outer context.Context, u Suite, logs *stackLogs) (stackFailed bool, err error) {
	ctx, release := r.watchStack(outer)
	defer release()
	if r.mustStop() {
		return true, nil // the alarm came before the watch
	}
	r.progress.suite = u.label(r.spec.Name)
	err = r.progress.step(ctx, "suite", func(*step) error { return r.runCommand(ctx, u, logs) })
	// Of a suite that the stack cut short, only its own violations are left to report.
	cutShort := errors.Is(err, errAlarm)
	if cutShort {
		if isolation, ok := errors.AsType[*IsolationError](err); ok {
			err = isolation
		} else {
			err = nil
		}
	}
	stackFailed = r.mustStop()
	if cutShort && !stackFailed && r.app.remote != nil {
		crash := errors.New("it was ended by the crash of an app, which has been restarted since")
		err = errors.Join(err, &AppError{App: r.spec.Name, Step: "suite", Err: crash})
	}
	// A stack that this process runs reports its own failures with its logs.
	if outer.Err() == nil && (err != nil && !stackFailed || stackFailed && r.app.remote != nil) {
		logs.report(&r.progress)
		if r.app.local != nil {
			r.app.local.stack.suiteShowedLogs.Store(true)
			r.app.local.stack.saveScreenshots(u.Name)
		}
	}
	return stackFailed, err
}

// watchStack returns a context that ends with errAlarm when an app fails. Another process tells only of crashes.
func (r *suiteRun) watchStack(outer context.Context) (context.Context, func()) {
	if r.app.local != nil {
		return r.app.local.stack.alarms.watch(outer)
	}
	ctx, cancel := context.WithCancelCause(outer)
	go func() {
		// App.Died stays closed after a restart has cleared a crash. An error here means that the stack has ended.
		_, _ = call(ctx, r.app.Control(), "GET", "/died")
		cancel(errAlarm)
	}()
	return ctx, func() { cancel(nil) }
}

func (r *suiteRun) mustStop() bool {
	if r.app.local != nil {
		return r.app.local.stack.mustStop()
	}
	err := r.app.Err()
	return err != nil && (!r.options.Learn || errors.As(err, new(*AppError)))
}

func (r *suiteRun) runCommand(ctx context.Context, u Suite, logs *stackLogs) error {
	repo, err := fspath.WorkDir(r.spec.Repo)
	if err != nil {
		return err
	}
	dir, err := r.spec.dirOutsideRoot(repo)
	if err != nil {
		return err
	}
	self, stack := r.app.describe(), newDirectory(r.app.describeStack())
	vars := r.spec.suiteVariables(facts{
		self: self, stack: stack, repo: repo, build: filepath.Join(self.Root, root.Private, buildDir),
	})
	maps.Copy(vars, self.OwnEnv)
	c := suiteCommand{suiteRun: r, suite: u, repo: repo, dir: dir, vars: vars, log: logs.own}
	if u.Unguarded {
		return c.runUnguarded(ctx, stack)
	}
	return c.runIsolated(ctx)
}

// A suiteCommand is one run of one suite.
type suiteCommand struct {
	*suiteRun
	suite     Suite
	repo, dir string
	// vars hold the stack's addresses and the app's Env.
	vars environ.Vars
	// log is that of the suite's app.
	log *logs
}

func (c suiteCommand) runUnguarded(ctx context.Context, stack directory) error {
	args, vars, err := c.suite.expandAsCaller(c.dir, stack, c.vars)
	if err != nil {
		return c.suite.locate(err)
	}
	if args, err = expand.AppendArgs(args, expandScratchVariables(c.options.Args, c.vars)); err != nil {
		return c.suite.locate(keyerr.At(err, "run"))
	}
	c.progress.emit(Event{Kind: Unguarded})
	cmd := command.Cmd{Args: args, Dir: c.dir, Env: vars.List()}
	if a := c.app.local; a != nil {
		cmd.Hold = a.box.Root.Hold
	}
	_, err = c.run(ctx, cmd)
	return err
}

// run runs the command within the suite's time, and returns a SuiteError if it fails.
func (c suiteCommand) run(outer context.Context, cmd command.Cmd) (command.Result, error) {
	ctx := outer
	if limit := c.suite.Timeout; limit > 0 {
		var cancel func()
		ctx, cancel = withRunningTimeout(outer, limit, fmt.Errorf("it did not end within its timeout of %v", limit))
		defer cancel()
	}
	// With the app's tag, the stack may connect to servers that the suite starts.
	cmd.Tag = c.app.describe().Tag
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.options.Stdin, c.options.Stdout, c.options.Stderr
	cmd.Terminal, cmd.OwnGroup = true, true
	logStart := c.log.app.End()
	result, err := command.Run(ctx, c.runner, cmd)
	if err == nil {
		c.progress.noticeLeftovers("the suite", result, "")
	}
	if err != nil && outer.Err() != nil {
		return result, context.Cause(outer)
	}
	if err = cmp.Or(err, result.Err()); err != nil {
		if outer.Err() == nil && ctx.Err() != nil {
			err = context.Cause(ctx) // the time may have run out during the start
		}
		err = fmt.Errorf("%s failed: %w", strings.TrimSpace("the suite "+c.suite.Name), err)
		return result, &SuiteError{App: c.spec.Name, Err: err, LogTail: c.log.tail(logStart)}
	}
	return result, nil
}

// expandAsCaller returns the command and the whole environment of a suite that is not isolated.
func (u Suite) expandAsCaller(dir string, stack directory, given environ.Vars) ([]string, environ.Vars, error) {
	all, added := stack.callerVariables(), maps.Clone(given)
	maps.Copy(all, given)
	envErr := all.Finish(toolchain.Kit{}, nil, u.Env)
	for name := range u.Env {
		added[environ.Key(name)] = all[environ.Key(name)]
	}
	// Setting GOFLAGS hides the flags that `go env -w` saved, so they are repeated.
	added["GOFLAGS"], added["GODEBUG"] = cmp.Or(all["GOFLAGS"], environ.SavedGoSettings()["GOFLAGS"]), all["GODEBUG"]
	disableGoTestCache(added)
	args, vars, err := expandAsCaller(u.Run, dir, stack, added)
	return args, vars, errors.Join(envErr, keyerr.At(err, "run"))
}

// disableGoTestCache is needed because go cannot know that a test depends on a server. It changes two variables, as a
// Makefile may replace one of them.
func disableGoTestCache(vars environ.Vars) {
	vars["GOFLAGS"] = strings.TrimSpace("-count=1 " + vars["GOFLAGS"]) // a later -count still wins
	// GODEBUG is part of the key of every test result, and of no build's. Programs ignore a setting that is unknown.
	vars["GODEBUG"] = strings.TrimSuffix("scratchrun="+rand.Text()+","+vars["GODEBUG"], ",")
}

var scratchVariable = lazy.Regexp(`\$(SCRATCH_\w+|\{SCRATCH_\w+\})`)

// expandScratchVariables leaves every other $ alone, because a shell has expanded these words or is going to.
func expandScratchVariables(args []string, vars environ.Vars) (expanded []string) {
	for _, arg := range args {
		expanded = append(expanded, scratchVariable().ReplaceAllStringFunc(arg, func(reference string) string {
			return cmp.Or(vars[strings.Trim(reference, "${}")], reference)
		}))
	}
	return expanded
}
