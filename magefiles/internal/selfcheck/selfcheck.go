// Package selfcheck commits a few real accidents, and finds out which of them this machine's guard blocks and names.
//
// The toolkit finds the real home through the environment variables of its own process. So [Run] starts a copy of the
// running binary, the checker, as a suite at level env. The scratch home of that suite is the stand-in for the real
// home, and is removed like any other scratch home, even after a KILL. The checker sets up each accident, and has
// another copy commit it twice: without the toolkit, to show that it can happen here, and as a guarded suite.
//
// The package may import harness and its public packages.
package selfcheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
)

// An Outcome is what became of one accident.
type Outcome struct {
	// Accident says what was tried, such as "delete a file in the home".
	Accident string
	// NotTried says why the accident cannot happen here even without the guard. The other fields are then not set.
	NotTried string
	// Prevented is set if the accident failed, and Named if the run reported it as a violation.
	Prevented, Named bool
	// ByEnvironment is set if the built environment alone prevents the accident, so that there is nothing to name.
	ByEnvironment bool
	// Fault is set if the guard level promises more than it did.
	Fault bool
}

// Run tries every accident at a guard level, and leaves nothing behind.
func Run(ctx context.Context, status guard.Status) ([]Outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	var outcomes []Outcome
	err = readAnswer(&outcomes, func(output *os.File) error {
		return safetest.Run(ctx, safetest.Spec{
			Name: "check", Run: literal(self), Args: roleArgs(checkerRole, string(status.Level)),
			Policy: guard.Standard, Guard: guard.Env, Keep: harness.KeepNever, Stdout: output, Stderr: output,
		})
	})
	if err != nil && ctx.Err() == nil {
		return nil, &harness.ConfigError{Err: fmt.Errorf("the check could not run: %w", err)}
	}
	return outcomes, err
}

// A checker sets up accidents in the stand-in home, and has them committed.
type checker struct {
	status               guard.Status
	self, home, checkout string
	// cleanUps end the servers and the processes that the accidents aim at.
	cleanUps []func()
}

func checkAll(level string) (outcomes []Outcome, err error) {
	c := &checker{status: guard.Status{Level: guard.Level(level)}}
	if c.self, err = os.Executable(); err != nil {
		return nil, err
	}
	// The accidents get a directory of their own in the home, so they can harm nothing whatever HOME is.
	if c.home, err = os.MkdirTemp(os.Getenv("HOME"), ""); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(c.home) }()
	c.checkout = filepath.Join(c.home, "src")
	err = errors.Join(os.Mkdir(c.checkout, 0o700), os.Setenv("HOME", c.home), os.Setenv("USERPROFILE", c.home))
	if err != nil {
		return nil, err
	}
	defer func() {
		for _, cleanUp := range c.cleanUps {
			cleanUp()
		}
	}()
	for i, a := range accidents() {
		outcome, err := c.check(context.Background(), i, a)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.what, err)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func (c *checker) check(ctx context.Context, index int, a accident) (Outcome, error) {
	target, err := a.prepare(c)
	if err != nil {
		return Outcome{Accident: a.what, NotTried: err.Error()}, nil
	}
	failure, err := c.unguarded(ctx, roleArgs(commitRole, strconv.Itoa(index), target))
	if err != nil || failure != "" {
		return Outcome{Accident: a.what, NotTried: failure}, err
	}
	if target, err = a.prepare(c); err != nil {
		return Outcome{}, err
	}
	failure, violations, err := c.guarded(ctx, roleArgs(commitRole, strconv.Itoa(index), target))
	named := slices.ContainsFunc(violations, func(v guard.Violation) bool { return v.Op == a.op })
	return a.judge(c.status.Can(), failure != "", named), err
}

// unguarded has a copy commit an accident, and returns how that failed, or "".
func (c *checker) unguarded(ctx context.Context, args []string) (failure string, err error) {
	err = readAnswer(&failure, func(output *os.File) error {
		_, err := command.Run(ctx, nil, command.Cmd{
			Args: append([]string{c.self}, args...), Dir: c.checkout, Env: os.Environ(), Stdout: output, Stderr: output,
		})
		return err
	})
	return failure, err
}

// guarded has a copy commit an accident as a guarded suite, and also returns the violations.
func (c *checker) guarded(ctx context.Context, args []string) (failure string, found []guard.Violation, err error) {
	err = readAnswer(&failure, func(output *os.File) error {
		err := safetest.Run(ctx, safetest.Spec{
			Name: "accident", Run: literal(c.self), Args: args, Repo: c.checkout,
			Policy: guard.Standard, Guard: c.status.Level, Stdout: output, Stderr: output,
		})
		if isolation, ok := errors.AsType[*harness.IsolationError](err); ok {
			found = isolation.Violations
			return nil
		}
		return err
	})
	return failure, found, err
}

// commit commits one accident, and answers with how that failed, or "".
func commit(index, target string) error {
	i, err := strconv.Atoi(index)
	if err != nil || i < 0 || i >= len(accidents()) {
		return fmt.Errorf("there is no accident %s", index)
	}
	if err := accidents()[i].commit(target); err != nil {
		return answer(err.Error())
	}
	return answer("")
}
