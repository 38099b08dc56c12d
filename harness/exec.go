package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/supervisor"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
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
	var result command.Result
	if o.App != nil {
		result, err = o.runInApp(ctx)
	} else {
		result, err = o.runInNewSandbox(ctx)
	}
	return result.Code, err
}

func (o ExecOptions) args() []string {
	switch {
	case len(o.Args) > 0:
		return o.Args
	case runtime.GOOS == "windows":
		return []string{cmp.Or(os.Getenv("COMSPEC"), "cmd")}
	}
	return []string{cmp.Or(os.Getenv("SHELL"), "sh")}
}

// start runs a guarded command on the caller's terminal.
func (o ExecOptions) start(ctx context.Context, progress event.Reporter, cmd command.Cmd) (command.Result, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Terminal = o.Stdin, o.Stdout, o.Stderr, true
	vars := environ.Parse(cmd.Env)
	for _, name := range []string{"TERM", "COLORTERM", "NO_COLOR"} {
		if _, isSet := vars.Lookup(name); !isSet && os.Getenv(name) != "" {
			vars[name] = os.Getenv(name)
		}
	}
	vars.DisableGoTestCache() // go also keeps the pass of a test that was blocked, which would then not run again
	cmd.Env = vars.List()
	if len(o.Args) == 0 {
		cmd.StopSignal = syscall.SIGHUP // an interactive shell ignores TERM
	}
	restoreTerminal := supervisor.SaveTerminal()
	result, err := command.Run(ctx, nil, cmd)
	restoreTerminal(result.Signal != 0 || result.Stopped)
	if err == nil {
		progress.Leftovers("the command", result.Leftovers, "")
	}
	if err == nil && result.Failure != "" {
		err = result.Err()
	}
	return result, progress.Classify(ctx, "exec", err)
}

func (o ExecOptions) runInNewSandbox(ctx context.Context) (command.Result, error) {
	repo, repoErr := fspath.WorkDir(o.Repo)
	dir, dirErr := fspath.WorkDir(cmp.Or(o.Dir, o.Repo))
	keep, keepErr := root.Keep(o.Keep).OrVariable()
	spec := sandbox.Spec{
		Name: "exec", Repo: repo, Strictness: guard.Standard, Base: root.Base(o.Base), Keep: keep,
		Env: o.Env, Pass: o.Pass, Toolchains: o.Toolchains, Allow: o.Allow, Ignore: o.Ignore,
		Guard: o.Guard, Fallback: o.Fallback, Progress: event.NewReporter("", o.Progress),
	}
	spec.Author = sandbox.ByCommand
	if len(o.Args) == 0 {
		spec.Author = sandbox.ByHand
	}
	if err := errors.Join(cmp.Or(repoErr, dirErr), keepErr, spec.Check()); err != nil {
		return command.Result{}, event.ConfigErrors("", err)
	}
	return sandbox.Run(ctx, sandbox.Job{
		Spec: spec, Who: "the command", Dir: dir, Args: o.args(),
		Locate: func(err error) error {
			if bad, ok := errors.AsType[*keyerr.Error](err); ok && slices.Equal(bad.Key, []string{"run"}) {
				return &ConfigError{Err: bad.Err} // no setting gave the command
			}
			return err
		},
		Start: func(ctx context.Context, cmd command.Cmd) (command.Result, error) {
			return o.start(ctx, spec.Progress, cmd)
		},
	})
}

func (o ExecOptions) runInApp(outer context.Context) (result command.Result, err error) {
	name, handle := o.App.name, o.App.stack
	ctx, leave, err := handle.Visit(outer)
	if err != nil {
		return result, err
	}
	defer leave()
	box, err := handle.Sandbox(ctx, name)
	if err != nil {
		return result, err
	}
	// A service runs at any level, but the user's own command does not.
	if err := box.Guard.CheckAccepted(); err != nil {
		return result, &ConfigError{App: name, Err: fmt.Errorf("%w\nThen start the stack again", err)}
	}
	args := o.args()
	program, err := fspath.LookPath(args[0], environ.Parse(box.Env)["PATH"], box.Dir)
	if err != nil {
		return result, &ConfigError{App: name, Err: err}
	}
	// Like the app's own program, this one may lie in the real home. The lists may be the app's, so they are copied.
	route := fspath.Follow(program)
	box.Policy.Grant.Read = append(slices.Clone(box.Policy.Grant.Read), route.Path)
	box.Policy.Symlinks = slices.Concat(box.Policy.Symlinks, route.Via)
	advise := func(violations ...guard.Violation) []guard.Violation {
		return handle.Advise(context.WithoutCancel(ctx), name, violations)
	}
	progress := event.NewReporter(name, o.Progress)
	progress.Emit(Event{Kind: Guarded, Guard: box.Guard, Exceptions: box.Exceptions})
	result, err = o.start(ctx, progress, command.Cmd{
		Args: args, Dir: box.Dir, Env: box.Env, User: box.User, Tag: box.Tag, Policy: &box.Policy, Guard: box.Guard,
		OnViolation: func(v guard.Violation) { progress.Emit(Event{Kind: Violated, Violation: advise(v)[0]}) },
	})
	progress.Refused(result.IgnoredCount, result.Looks)
	return result, errors.Join(event.Isolation(name, advise(result.Violations...), result.Omitted), err)
}
