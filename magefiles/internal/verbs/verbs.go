// Package verbs holds what the mage targets and the scratch command both do.
//
// A verb shows its own failure in full and returns an [*Exit].
package verbs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Caller is who asks for a verb.
type Caller struct {
	// Dir is where the search for scratch.yaml starts.
	Dir                   string
	Stdin, Stdout, Stderr *os.File
	// Launcher is the pid of the mage that started this process, or 0.
	Launcher int
}

// Process returns this process as a caller.
func Process() Caller { return Caller{Dir: ".", Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr} }

// Exit is a failure that has been shown already.
type Exit struct {
	title string
	code  int
	err   error
}

// Error is short, as mage prints it below the full report.
func (e *Exit) Error() string {
	return fmt.Sprintf("%s: %s (exit code %d)", console.Printable(e.title), console.Outcome(e.code), e.code)
}

// ExitStatus is the exit code. mage looks for this method.
func (e *Exit) ExitStatus() int { return e.code }

func (e *Exit) Unwrap() error { return e.err }

// exitCode lets nothing hide a violation, not even a signal.
func exitCode(err error) int {
	code := harness.ExitCode(err)
	if cause, ok := errors.AsType[*interrupt.Error](err); ok && code != 3 {
		return cause.Code()
	}
	return code
}

// watched does work under a context that signals end.
func (c Caller) watched(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := interrupt.Watch(ctx, c.Launcher)
	err := work(ctx)
	cause := stop()
	if cause == nil {
		return err
	}
	return errors.Join(cause, besides(err, cause))
}

// besides drops the parts of err that only repeat that the run was cancelled.
func besides(err, cause error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var rest []error
		for _, one := range joined.Unwrap() {
			rest = append(rest, besides(one, cause))
		}
		return errors.Join(rest...)
	}
	if errors.Is(err, cause) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// simple runs a verb that boots nothing. What it finds goes to out.
func (c Caller) simple(ctx context.Context, title string, work func(ctx context.Context, out *console.Console) error) error {
	defer interrupt.SurviveClosedOutput()()
	return c.Fail(title, c.watched(ctx, func(ctx context.Context) error { return work(ctx, console.New(c.Stdout)) }))
}

// Fail shows an error, which may be nil, and gives it its exit code.
func (c Caller) Fail(title string, err error) error {
	if err == nil {
		return nil
	}
	subject := console.Subject{Repo: c.projectDir()}
	if isolation, ok := errors.AsType[*harness.IsolationError](err); ok {
		subject.App = isolation.App // from the app of another run
	}
	run := console.New(c.Stderr).Begin(subject)
	run.Failed(err)
	annotate(run, err)
	return &Exit{title: title, code: exitCode(err), err: err}
}

// Usage is an error that gives exit code 2.
func Usage(format string, args ...any) error {
	return &harness.ConfigError{Err: fmt.Errorf(format, args...)}
}

// projectDir is the folder of scratch.yaml even if that file is broken, else the caller's.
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
