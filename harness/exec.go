package harness

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/supervisor"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// ExecOptions describes a command for [Exec].
type ExecOptions struct {
	// Args is the command. Nothing in it expands. Default: the caller's shell.
	Args []string
	// App gives the command its variables, its working directory, its account and its guard. A violation fails the
	// command and not the app. Default: the command gets a new sandbox under the policy guard.Standard.
	App *App

	// Stdin, Stdout and Stderr are handed over as they are. Default: the null device.
	Stdin, Stdout, Stderr *os.File
	// Progress receives the guard's level, notices, violations as they happen, and what the command left behind.
	// Calls never overlap.
	Progress func(Event)

	// The rest describes the new sandbox, and is not used with App.

	// Dir is where the command runs. Default: Repo.
	Dir string
	// These are as in [Spec].
	Repo, Base       string
	Keep             Keep
	Env              map[string]string
	Pass, Toolchains []string
	Guard, Fallback  guard.Level
	Allow, Ignore    guard.Rules
}

// Exec runs one command under the guard, ends what it leaves running, and returns its exit code: 128+n if signal n
// ended it. An exit code is no error. A violation gives an [IsolationError], and does not end the command.
//
// On Linux the command shares the caller's terminal, so Ctrl-C reaches both. A caller that wants to outlive it must
// catch that signal.
func Exec(ctx context.Context, o ExecOptions) (code int, err error) {
	e := &execution{options: o, progress: &reporter{receive: o.Progress, mu: new(sync.Mutex)}}
	if o.App != nil {
		e.progress.app = o.App.Name()
		err = e.inApp(ctx)
	} else {
		err = e.inNewSandbox(ctx)
	}
	return e.result.Code, err
}

// An execution is one call of Exec.
type execution struct {
	options  ExecOptions
	progress *reporter
	result   command.Result
}

func (e *execution) args() []string {
	switch {
	case len(e.options.Args) > 0:
		return e.options.Args
	case runtime.GOOS == "windows":
		return []string{cmp.Or(os.Getenv("COMSPEC"), "cmd")}
	}
	return []string{cmp.Or(os.Getenv("SHELL"), "sh")}
}

// addTerminalVariables adds the caller's variables that describe its terminal, unless a setting gives them.
func addTerminalVariables(vars environ.Vars) {
	for _, name := range []string{"TERM", "COLORTERM", "NO_COLOR"} {
		if _, isSet := vars.Lookup(name); !isSet && os.Getenv(name) != "" {
			vars[name] = os.Getenv(name)
		}
	}
}

// run runs a guarded command on the caller's terminal.
func (e *execution) run(ctx context.Context, cmd command.Cmd) (err error) {
	o := e.options
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Terminal = o.Stdin, o.Stdout, o.Stderr, true
	vars := environ.Parse(cmd.Env)
	addTerminalVariables(vars)
	disableGoTestCache(vars) // go also keeps the pass of a test that was blocked, which would then not run again
	cmd.Env = vars.List()
	if len(o.Args) == 0 {
		cmd.StopSignal = syscall.SIGHUP // an interactive shell ignores TERM
	}
	restoreTerminal := supervisor.SaveTerminal()
	e.result, err = command.Run(ctx, nil, cmd)
	restoreTerminal(e.result.Signal != 0 || e.result.Stopped)
	if err == nil {
		e.progress.noticeLeftovers("the command", e.result, "")
	}
	if err == nil && e.result.Failure != "" {
		err = e.result.Err()
	}
	return e.progress.classify(ctx, "exec", err, "")
}

// isolationError is nil if nothing was blocked.
func (e *execution) isolationError(violations []guard.Violation, omitted int) error {
	if len(violations)+omitted == 0 {
		return nil
	}
	return &IsolationError{App: e.progress.app, Violations: violations, Omitted: omitted}
}

func (e *execution) inNewSandbox(ctx context.Context) (err error) {
	spec, dir, err := e.sandboxSpec()
	if err != nil {
		return configErrors("", err)
	}
	box := sandbox.New(ctx, spec)
	box.Dir = dir
	defer func() {
		closeErr := box.Close(err != nil || e.result.Code != 0)
		err = errors.Join(err, e.progress.classify(ctx, "stop", closeErr, ""))
	}()
	cmd, err := e.buildSandbox(ctx, box)
	if err != nil {
		return e.progress.classify(ctx, "root", err, "")
	}
	e.progress.emit(Event{Kind: Guarded, Guard: box.Cell.Status, Exceptions: box.Exceptions, Policy: guard.Standard})
	err = e.run(ctx, cmd)
	box.Record(e.result)
	reportLeft(e.progress, box, e.result)
	return errors.Join(e.isolationError(box.Violations()), err)
}

func (e *execution) sandboxSpec() (_ sandbox.Spec, dir string, _ error) {
	o := e.options
	repo, repoErr := fspath.WorkDir(o.Repo)
	dir, dirErr := fspath.WorkDir(cmp.Or(o.Dir, o.Repo))
	keep, keepErr := root.Keep(o.Keep).OrVariable()
	_, levelErr := guard.ParseLevel(string(o.Guard))
	spec := sandbox.Spec{
		Name: "exec", Repo: repo, Test: true, Strictness: guard.Standard, Base: root.Base(o.Base), Keep: keep,
		Env: o.Env, Pass: o.Pass, Toolchains: o.Toolchains, Guard: o.Guard, Allow: o.Allow, Ignore: o.Ignore,
		Fallback: o.Fallback, Notice: e.progress.notice,
		OnViolation: func(v guard.Violation, first bool) {
			if first {
				e.progress.emit(Event{Kind: Violated, Violation: v})
			}
		},
	}
	return spec, dir, errors.Join(
		cmp.Or(repoErr, dirErr), keepErr, keyerr.At(levelErr, "guard"), spec.Base.Check(),
		keyerr.At(guard.CheckFallback(o.Fallback), "fallback"),
		environ.Check(o.Pass, o.Env), toolchain.Check(o.Toolchains), policy.CheckRules(o.Allow, o.Ignore),
	)
}

func (e *execution) buildSandbox(ctx context.Context, box *sandbox.Sandbox) (command.Cmd, error) {
	if err := box.MakeRoot(ctx); err != nil {
		return command.Cmd{}, err
	}
	if _, err := box.Spec.Base.Sweep(ctx, ""); err != nil && ctx.Err() == nil {
		e.progress.notice("sweep: " + err.Error())
	}
	add := sandbox.Additions{Vars: box.RunnerVars(), Sources: []string{box.Checkout()}}
	if err := box.Build(ctx, add); err != nil {
		return command.Cmd{}, err
	}
	// RunnerCommand would blame the setting `run` for a missing program.
	if _, err := fspath.LookPath(e.args()[0], box.Vars["PATH"], box.Dir); err != nil {
		return command.Cmd{}, &ConfigError{Err: err}
	}
	return box.RunnerCommand(e.args(), nil)
}
