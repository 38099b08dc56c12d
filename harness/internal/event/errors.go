package event

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
)

// ConfigError is a spec, variable or argument that is not valid.
type ConfigError struct {
	// App is the app or suite with the bad setting, if there is one.
	App string
	// Key is the path of the setting below that app or suite, as scratch.yaml
	// spells it, with list indexes from 0: {"homes", "models"}, {"lease", "2"}.
	// It is empty when no one setting is the cause.
	Key []string
	Err error
}

func (e *ConfigError) Error() string {
	return prefixed(e.App, prefixed(strings.Join(e.Key, "."), mask.Text(e.Err.Error())))
}

func (e *ConfigError) Unwrap() error { return e.Err }

// IsolationError is state that reached, or would have reached, outside its roots.
type IsolationError struct {
	// App is the app or suite; it is empty for Go tests.
	App string
	// Problems are the failures of the proof, one sentence each.
	Problems []string
	// Violations are the accesses that the guard blocked.
	Violations []guard.Violation
	// Omitted counts blocked accesses past the limit on distinct violations.
	Omitted int
}

func (e *IsolationError) Error() string {
	var lines []string
	for _, p := range e.Problems {
		lines = append(lines, prefixed(e.App, p))
	}
	for _, v := range e.Violations {
		who := strings.Join(strings.Fields(v.Package+" "+v.Test+" "+v.Case+" "+v.Process), " ")
		if v.Suite != "" {
			who = strings.TrimSpace("suite " + v.Suite + " " + who)
		}
		lines = append(lines, prefixed(e.App, prefixed(who, fmt.Sprintf("%s (%s)", v.What(), v.Reason))))
		if v.Advice != "" {
			lines = append(lines, "  "+v.Advice)
		}
	}
	if e.Omitted > 0 {
		lines = append(lines, prefixed(e.App, fmt.Sprintf("%d more blocked calls are not listed", e.Omitted)))
	}
	return mask.Text(strings.Join(lines, "\n"))
}

// AppError is a build, a boot or an app that failed.
type AppError struct {
	App string
	// Step is the step that failed, or "app" for an app that died once ready.
	Step string
	Err  error
	// LogTail is the end of the output of the app or the build.
	LogTail string
}

func (e *AppError) Error() string {
	return withTail(prefixed(e.App, prefixed(e.Step, mask.Text(e.Err.Error()))), e.LogTail)
}

func (e *AppError) Unwrap() error { return e.Err }

// SuiteError is a suite, or a run of tests, that failed.
type SuiteError struct {
	App string
	Err error
	// LogTail is the end of what the app wrote while its suite ran.
	LogTail string
}

func (e *SuiteError) Error() string {
	return withTail(prefixed(e.App, mask.Text(e.Err.Error())), e.LogTail)
}

func (e *SuiteError) Unwrap() error { return e.Err }

// ExitCode maps an error, which may join several, to the exit code of a run:
// 0 for nil, else 3 for an IsolationError, 2 for a ConfigError, 4 for an
// AppError and 1 for anything else, in that order.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(*IsolationError)):
		return 3
	case errors.As(err, new(*ConfigError)):
		return 2
	case errors.As(err, new(*AppError)):
		return 4
	}
	return 1
}

func withTail(msg, tail string) string {
	if tail != "" {
		msg += "\nlog tail:\n  | " + strings.ReplaceAll(tail, "\n", "\n  | ")
	}
	return mask.Text(msg)
}

func prefixed(prefix, msg string) string {
	if prefix == "" {
		return msg
	}
	return prefix + ": " + msg
}

// ConfigErrors makes a ConfigError of each error that err joins.
func ConfigErrors(app string, err error) error {
	var errs []error
	keyerr.Each(err, func(key []string, err error) { errs = append(errs, &ConfigError{App: app, Key: key, Err: err}) })
	return errors.Join(errs...)
}

// Isolation returns the IsolationError for what the guard has blocked, or nil if that is nothing.
func Isolation(app string, violations []guard.Violation, omitted int) error {
	if len(violations)+omitted == 0 {
		return nil
	}
	return &IsolationError{App: app, Violations: violations, Omitted: omitted}
}

// HasFailure reports whether err holds anything but violations, which a learning run goes on past.
func HasFailure(err error) (found bool) {
	keyerr.Each(err, func(_ []string, err error) {
		isolation, ok := errors.AsType[*IsolationError](err)
		found = found || !ok || len(isolation.Problems) > 0
	})
	return found
}

// ErrorSet holds errors with distinct messages.
type ErrorSet []error

// Add adds err, unless it is nil or the set has its message.
func (s *ErrorSet) Add(err error) {
	if err != nil && !slices.ContainsFunc(*s, func(known error) bool { return known.Error() == err.Error() }) {
		*s = append(*s, err)
	}
}

// A stepError is a failure that belongs to another step than the one that is under way.
type stepError struct {
	error
	step string
}

func (e *stepError) Unwrap() error { return e.error }

// During names the step that [Reporter.Classify] blames for err, unless a setting caused it.
func During(step string, err error) error {
	if err == nil || errors.As(err, new(*keyerr.Error)) {
		return err
	}
	return &stepError{err, step}
}
