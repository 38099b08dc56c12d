package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// A launcher makes and runs the guarded commands of an app: its init commands, the app itself and its ready commands.
type launcher struct {
	spec     Spec
	box      *sandbox.Sandbox
	logs     *logs
	runner   command.Runner
	progress *reporter
	// withheld names the variables that Init and Run do not get.
	withheld func() []string
	// used is set while a snapshot is made.
	used *usedFiles
}

// executables finds the programs of the guarded commands, which the policy must allow even in the real home.
func (l *launcher) executables() ([]string, error) {
	var found []string
	var errs keyedErrors
	add := func(words []string, key ...string) {
		args, err := expand.Command(words, l.box.Vars.Lookup)
		if err != nil {
			errs.add(err, key...)
			return
		}
		// A missing program is no error yet, because init may make it.
		if path, err := fspath.LookPath(args[0], l.box.Vars["PATH"], l.box.Dir); err == nil {
			found = append(found, path)
		}
	}
	if !l.spec.isGroup() {
		add(l.spec.Run, "run")
	}
	for i, words := range l.spec.Init {
		add(words, "init", strconv.Itoa(i))
	}
	if len(l.spec.Reset) > 0 {
		add(l.spec.Reset, "reset")
	}
	for _, words := range l.spec.Ready.Commands() {
		add(words, "ready", "command")
	}
	return found, errors.Join(errs...)
}

// command returns a command that runs as the app does.
func (l *launcher) command(words []string, log logfile.File) command.Cmd {
	args, _ := expand.Command(words, l.box.Vars.Lookup) // executables has reported any error
	cmd := l.box.Command(args)
	cmd.StopSignal, _ = command.ParseSignal(l.spec.StopSignal) // Check has passed
	cmd.StopGrace = l.spec.StopGrace
	cmd.Stdout, cmd.Stderr = log.File, log.File
	l.used.watch(&cmd)
	return cmd
}

// withhold takes the withheld variables out of a command's environment.
func (l *launcher) withhold(cmd *command.Cmd) {
	names := l.withheld()
	cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// run runs such a command to its end, and records its violations.
func (l *launcher) run(ctx context.Context, cmd command.Cmd) (command.Result, error) {
	result, err := command.Run(ctx, l.runner, cmd)
	l.box.Record(result)
	l.progress.refused(result)
	l.used.add(result)
	return result, err
}

// startApp starts the app's own command.
func (l *launcher) startApp(ctx context.Context) (p *process, err error) {
	cmd := l.command(l.spec.Run, l.logs.app)
	cmd.Daemon = true
	l.withhold(&cmd)
	closeStdin, err := l.openStdin(&cmd)
	if err != nil {
		return nil, err
	}
	p = &process{logStart: l.logs.app.End(), began: time.Now()}
	if p.Process, err = l.runner.Start(ctx, cmd); err != nil {
		closeStdin()
		return nil, err
	}
	go func() {
		<-p.Done()
		closeStdin()
	}()
	return p, nil
}

// openStdin gives the app's command a pipe to which nothing is written, if the spec asks for that.
func (l *launcher) openStdin(cmd *command.Cmd) (closeStdin func(), err error) {
	if !l.spec.OpenStdin {
		return func() {}, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe for stdin: %w", err)
	}
	cmd.Stdin = r
	return func() { _, _ = r.Close(), w.Close() }, nil
}

// A finiteCommand is a command of the app that must end: an init command, a job or a reset command.
type finiteCommand struct {
	words []string
	// name and leftovers begin and end the notice about processes that it leaves running.
	name, leftovers string
	// tooLong, if set, ends it after the app's ready timeout.
	tooLong error
	// isOwn is set for the app's own command, to which Spec.OpenStdin applies.
	isOwn bool
	// isInit is set for a command of Spec.Init.
	isInit bool
}

// runToEnd runs such a command as part of a step. If it fails, the step gets the end of its output.
func (l *launcher) runToEnd(outer context.Context, progress *reporter, s *step, c finiteCommand) error {
	ctx := outer
	if c.tooLong != nil {
		var cancel func()
		ctx, cancel = withRunningTimeout(outer, l.spec.readyTimeout(), c.tooLong)
		defer cancel()
	}
	cmd, logStart := l.command(c.words, l.logs.app), l.logs.app.End()
	if c.isInit {
		l.withhold(&cmd)
	}
	if c.isOwn {
		closeStdin, err := l.openStdin(&cmd)
		if err != nil {
			return err
		}
		defer closeStdin()
	}
	line := expand.Show(cmd.Args)
	s.waitFor(line)
	result, err := l.run(ctx, cmd)
	progress.noticeLeftovers(c.name, result, c.leftovers)
	if err = cmp.Or(err, result.Err(), context.Cause(outer)); err != nil {
		s.tail = l.logs.tail(logStart)
		return fmt.Errorf("%s: %w%s", line, err, l.toolchainAdvice(c.words))
	}
	return nil
}

func (l *launcher) runInit(ctx context.Context, progress *reporter) error {
	if len(l.spec.Init) == 0 {
		return nil
	}
	return progress.step(ctx, "init", func(s *step) error {
		for _, words := range l.spec.Init {
			err := l.runToEnd(ctx, progress, s, finiteCommand{
				words: words, isInit: true,
				name: "init", leftovers: "; make a server that must stay an app of its own, in needs",
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// runProbe runs a ready command once. An error after it started ends with the last line of its output.
func (l *launcher) runProbe(ctx context.Context, words []string) (started bool, err error) {
	cmd, logStart := l.command(words, l.logs.probe), l.logs.probe.End()
	cmd.StopSignal, cmd.StopGrace = 0, 100*time.Millisecond
	result, err := l.run(ctx, cmd)
	if err != nil || result.Err() == nil {
		return err == nil, err
	}
	if tail := l.logs.probe.Tail(logStart); tail != "" {
		return true, fmt.Errorf("%w: %.200s", result.Err(), tail[strings.LastIndexByte(tail, '\n')+1:])
	}
	return true, result.Err()
}

// toolchainAdvice returns a line for a failed command that is a version manager's shim, and otherwise "".
// Such a shim finds no install in a scratch home, and so fails without a violation to explain it.
func (l *launcher) toolchainAdvice(words []string) string {
	program := l.command(words, l.logs.app).Args[0]
	path, err := fspath.LookPath(program, l.box.Vars["PATH"], l.box.Dir)
	if err != nil {
		return ""
	}
	if advice := toolchain.ShimAdvice(path, l.spec.Toolchains); advice != "" {
		return "\n" + advice
	}
	return ""
}
