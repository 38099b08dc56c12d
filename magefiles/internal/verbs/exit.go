package verbs

import (
	"errors"
	"fmt"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
)

// Exit is a failure that has been shown already.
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
		subject.App = isolation.App // from the app of another run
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
