package app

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

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// A Spare is a supervisor that has started before its command is known, because it takes longer to start than all
// other preparations.
type Spare struct {
	command.Runner
	Dismiss func()
}

// NewSpare starts the supervisor of an app's next command, after a delay. A group has no command.
func NewSpare(p *plan.App, delay time.Duration) (s Spare) {
	if p.Kind == plan.Group {
		return Spare{p.Runner, func() {}}
	}
	s.Runner, s.Dismiss = sandbox.StandBy(p.Runner, false, delay)
	return s
}

// StandBy starts the supervisor of the app's next command in the background, unless an earlier call's still waits.
func (a *App) StandBy() {
	if !a.standsBy.Swap(true) {
		a.spare.Dismiss()
		a.spare = NewSpare(a.Plan, time.Nanosecond)
	}
}

// takeSpare returns the runner for the app's next command.
func (a *App) takeSpare() command.Runner {
	a.standsBy.Store(false)
	return a.spare.Runner
}

// executables finds the programs of the guarded commands, which the policy must allow even in the real home.
func (a *App) executables() (found []string, _ error) {
	var errs keyerr.List
	for c := range a.Plan.Commands() {
		args, err := c.Expand(a.Box.Vars.Lookup)
		if errs.Add(err); err != nil {
			continue
		}
		// A missing program is no error yet, because init may make it.
		if path, err := fspath.LookPath(args[0], a.Box.Vars["PATH"], a.Box.Dir); err == nil {
			found = append(found, path)
		}
	}
	return found, errs.Err()
}

// Sandbox says how the commands of a prepared app run.
func (a *App) Sandbox() control.Sandbox {
	cmd := a.Box.Command(nil)
	return control.Sandbox{
		Dir: cmd.Dir, Env: cmd.Env, User: cmd.User, Policy: *cmd.Policy, Guard: cmd.Guard, Tag: cmd.Tag,
		Exceptions: a.Box.Exceptions,
	}
}

// command returns a command that runs as the app does.
func (a *App) command(words []string, log logfile.File) command.Cmd {
	args, _ := expand.Command(words, a.Box.Vars.Lookup) // executables has reported any error
	cmd := a.Box.Command(args)
	cmd.StopSignal, cmd.StopGrace, cmd.Stdout, cmd.Stderr = a.Plan.StopSignal, a.Plan.StopGrace, log.File, log.File
	if a.recorder != nil {
		watch(&cmd, everywhere)
	}
	return cmd
}

// setupCommand is command for init and for the app's own command.
//
// A service gets neither the stack's passwords nor the variables of its clients, unless its env sets them. It may run
// as nobody, an account that other programs share. And initdb would write PGPORT into the snapshot.
func (a *App) setupCommand(c plan.Command) command.Cmd {
	cmd := a.command(c.Words, a.log)
	if a.watches(c) && c.OfSoftware {
		watch(&cmd, a.Box.Checkout())
	} else if a.watches(c) {
		watch(&cmd, everywhere)
	}
	if a.Plan.Login == nil {
		return cmd
	}
	vars := environ.Parse(cmd.Env)
	for _, peer := range a.config.Peers() {
		withheld := slices.Collect(maps.Keys(peer.Clients))
		for name, value := range peer.Addresses() {
			if peer.Password != "" && (value == peer.Password || value == peer.DSN) {
				withheld = append(withheld, name)
			}
		}
		for _, name := range withheld {
			if a.Plan.Env[name] == "" {
				delete(vars, name)
			}
		}
	}
	cmd.Env = vars.List()
	return cmd
}

// ownCommand returns the app's own command, and a function to call once that has ended.
func (a *App) ownCommand() (_ command.Cmd, done func(), _ error) {
	cmd := a.setupCommand(a.Plan.Run)
	if !a.Plan.OpenStdin {
		return cmd, func() {}, nil
	}
	r, w, err := os.Pipe() // nothing is written to it
	if err != nil {
		return cmd, nil, fmt.Errorf("make a pipe for stdin: %w", err)
	}
	cmd.Stdin = r
	return cmd, func() { _, _ = r.Close(), w.Close() }, nil
}

// runCommand runs a guarded command to its end.
func (a *App) runCommand(ctx context.Context, cmd command.Cmd) (command.Result, error) {
	result, err := command.Run(ctx, a.takeSpare(), cmd)
	a.Box.Record(result)
	a.Progress.Refused(result.IgnoredCount, result.Looks)
	a.noteUse(result)
	return result, err
}

// finite describes a command that must end: an init command, a job or a reset command.
type finite struct {
	// name and leftoverAdvice begin and end the notice about processes that it leaves running.
	name, leftoverAdvice string
	// timeoutAdvice is set if it must end within the app's ready timeout.
	timeoutAdvice string
}

// runToEnd runs such a command as part of a step. If it fails, the step gets the end of its output.
func (a *App) runToEnd(outer context.Context, s *event.Step, cmd command.Cmd, f finite) error {
	ctx, tooLong := outer, fmt.Errorf("still running after %v; %s", a.Plan.ReadyTimeout, f.timeoutAdvice)
	if f.timeoutAdvice != "" {
		var cancel func()
		ctx, cancel = event.WithTimeout(outer, a.Plan.ReadyTimeout, tooLong)
		defer cancel()
	}
	line, logStart := expand.Show(cmd.Args), a.log.End()
	s.WaitFor(line)
	result, err := a.runCommand(ctx, cmd)
	a.Progress.Leftovers(f.name, result.Leftovers, f.leftoverAdvice)
	if err = cmp.Or(err, result.Err(), context.Cause(outer)); err == nil {
		return nil
	}
	s.LogTail = LogTail(a.log, logStart)
	if errors.Is(err, tooLong) {
		return tooLong
	}
	return fmt.Errorf("%s: %w%s", line, err, a.toolchainAdvice(cmd.Args[0]))
}

// LogTail returns the end of what a log has after an offset. It says so if a full disk may have cut that short.
func LogTail(log logfile.File, from int64) string {
	if log.DiskFull() {
		return strings.TrimPrefix(log.Tail(from)+"\n(the disk that holds the root is full)", "\n")
	}
	return log.Tail(from)
}

func (a *App) runInit(ctx context.Context) error {
	if len(a.Plan.Init) == 0 {
		return nil
	}
	return a.Progress.Step(ctx, "init", func(s *event.Step) error {
		for _, c := range a.Plan.Init {
			f := finite{name: "init", leftoverAdvice: "; make a server that must stay an app of its own, in needs"}
			cmd, err := a.initCommand(c)
			if err == nil {
				err = a.runToEnd(ctx, s, cmd, f)
			}
			if err != nil {
				return a.advise(err, s.LogTail)
			}
		}
		return nil
	})
}

func (a *App) runJob(ctx context.Context, s *event.Step) error {
	cmd, done, err := a.ownCommand()
	if err != nil {
		return err
	}
	defer done()
	return a.runToEnd(ctx, s, cmd, finite{
		name: "the job", leftoverAdvice: "; make what must stay a server or a worker",
		timeoutAdvice: "raise ready.timeout, or use kind: worker if it never ends",
	})
}

// runProbe runs a ready command once. An error after it started ends with the last line of its output.
func (a *App) runProbe(ctx context.Context, words []string) (started bool, err error) {
	cmd, logStart := a.command(words, a.probeLog), a.probeLog.End()
	cmd.StopSignal, cmd.StopGrace = 0, 100*time.Millisecond
	result, err := a.runCommand(ctx, cmd)
	if err != nil || result.Err() == nil {
		return err == nil, err
	}
	if tail := a.probeLog.Tail(logStart); tail != "" {
		return true, fmt.Errorf("%w: %.200s", result.Err(), tail[strings.LastIndexByte(tail, '\n')+1:])
	}
	return true, result.Err()
}

// toolchainAdvice returns a line for a failed program that is a version manager's shim, and otherwise "".
// Such a shim finds no install in a scratch home, and so fails without a violation to explain it.
func (a *App) toolchainAdvice(program string) string {
	path, err := fspath.LookPath(program, a.Box.Vars["PATH"], a.Box.Dir)
	if err != nil {
		return ""
	}
	if advice := toolchain.ShimAdvice(path, a.Plan.Toolchains); advice != "" {
		return "\n" + advice
	}
	return ""
}
