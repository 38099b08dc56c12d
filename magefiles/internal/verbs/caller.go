package verbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/internal/boolean"
	"github.com/scratchkit/scratchkit/internal/joined"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Caller holds what a verb needs from the process that runs it. Each verb is a method.
type Caller struct {
	// Dir is where the search for scratch.yaml starts.
	Dir                   string
	Stdin, Stdout, Stderr *os.File
	// Launcher is the pid of the mage that started this process, or 0.
	Launcher int

	// flags maps the name of each flag on the command line to its value. See [Caller.Value].
	flags map[string]string
	// watch says what ends a verb. Launcher is added to it.
	watch interrupt.Options
}

// Process returns this process as a caller.
func Process() Caller {
	return Caller{Dir: ".", Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
}

// runPlain runs a verb that starts no app and no tests. The console that work gets writes to stdout.
func (c Caller) runPlain(ctx context.Context, title string, work func(context.Context, *console.Console) error) error {
	defer interrupt.SurviveClosedOutput()()
	err := c.untilSignal(ctx, func(ctx context.Context) error { return work(ctx, console.New(c.Stdout)) })
	return c.Fail(title, err)
}

// projectDir returns the directory of scratch.yaml, even if that file is broken. With no such file it returns c.Dir.
func (c Caller) projectDir() string {
	p, err := project.Load(c.Dir)
	if err == nil {
		return p.Dir
	}
	if fault, ok := errors.AsType[*project.Error](err); ok && fault.File != "" {
		return filepath.Dir(fault.File)
	}
	return c.Dir
}

// Value returns a flag's value from the command line, else from its environment variable.
// A flag that takes no value gives "1" when it is present.
func (c Caller) Value(f Flag) string {
	if value, given := c.flags[f.Name]; given || f.Variable == "" {
		return value
	}
	return os.Getenv(f.Variable)
}

// On reports whether a flag that takes no value is switched on.
func (c Caller) On(f Flag) bool {
	on, _ := parseSwitch(c.Value(f))
	return on
}

// Switch is [Caller.On] with an error for a variable that says neither on nor off.
func (c Caller) Switch(f Flag) (bool, error) {
	on, known := parseSwitch(c.Value(f))
	if !known {
		return false, Usage("%s is %q; use 1 or 0", f.Variable, c.Value(f))
	}
	return on, nil
}

// parseSwitch reads the value of a flag or of an environment variable. An empty value means off.
func parseSwitch(value string) (on, known bool) {
	return boolean.Parse(cmp.Or(value, "off"))
}

// arguments puts the words of an environment variable before those of the command line. The command line then wins,
// because the last of a repeated flag counts.
func arguments(variable string, args []string) ([]string, error) {
	first, err := words.Arguments(os.Getenv(variable))
	if err != nil {
		return nil, Usage("%s: %w", variable, err)
	}
	return append(first, args...), nil
}

// untilSignal does work with a context that a signal cancels.
func (c Caller) untilSignal(ctx context.Context, work func(context.Context) error) error {
	c.watch.Parent = c.Launcher
	ctx, stop := interrupt.Watch(ctx, c.watch)
	forget := context.AfterFunc(ctx, console.LimitWaiting)
	err := work(ctx)
	forget()
	cause := stop()
	if cause == nil {
		return err
	}
	console.LimitWaiting()
	// Drop the errors that only repeat that the run was cancelled.
	return errors.Join(cause, joined.Map(err, func(err error) error {
		if errors.Is(err, cause) || errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}))
}

// Exit is a failure that has been shown to the user already.
type Exit struct {
	title string
	code  int
	err   error
}

// Error is short, as mage prints it below the full report.
func (e *Exit) Error() string {
	return fmt.Sprintf("%s: %s (exit code %d)", console.Printable(e.title), console.OutcomeOf(e.err, e.code), e.code)
}

// ExitStatus is the exit code. mage looks for this method.
func (e *Exit) ExitStatus() int { return e.code }

func (e *Exit) Unwrap() error { return e.err }

// ExitStatus returns the exit code for what a verb has returned.
func ExitStatus(err error) int {
	if exit, failed := errors.AsType[*Exit](err); failed {
		return exit.code
	}
	return 0
}

// exitCode returns the code for an error. A violation wins over a signal, and a signal over the rest.
func exitCode(err error) int {
	code := harness.ExitCode(err)
	if cause, ok := errors.AsType[*interrupt.Error](err); ok && code != 3 {
		return cause.Code()
	}
	if command, ok := errors.AsType[*console.CommandError](err); ok && code != 3 {
		return command.Code
	}
	return code
}

// Fail shows an error, which may be nil, and gives it its exit code.
func (c Caller) Fail(title string, err error) error {
	if err == nil {
		return nil
	}
	subject := console.Subject{Repo: c.projectDir()}
	if isolation, ok := errors.AsType[*harness.IsolationError](err); ok {
		subject.App = isolation.App // The violation happened in a stack that another process holds.
	}
	run := console.New(c.Stderr).Begin(subject)
	run.Failed(err)
	c.reportToGitHub(run, err)
	return &Exit{title: title, code: exitCode(err), err: err}
}

// Usage is an error that gives exit code 2.
func Usage(format string, args ...any) error {
	return &harness.ConfigError{Err: fmt.Errorf(format, args...)}
}
