package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// execSetup is how an app's commands run. The caller of Exec starts the command itself, because only its own
// children can use its terminal.
type execSetup struct {
	Dir        string
	Env        []string
	User       *command.User
	Policy     guard.Policy
	Guard      guard.Status
	Tag        uint64
	Exceptions []string
}

func (a *instance) execSetup() execSetup {
	cmd := a.box.Command(nil)
	return execSetup{
		Dir: cmd.Dir, Env: cmd.Env, User: cmd.User, Policy: *cmd.Policy, Guard: cmd.Guard, Tag: cmd.Tag,
		Exceptions: a.box.Exceptions,
	}
}

// advise adds advice to the violations of such a command.
func (a *instance) advise(violations []guard.Violation) []guard.Violation {
	for i, v := range violations {
		violations[i] = a.box.Advise(v, a.box.Cell.Dir)
	}
	return violations
}

func (e *execution) inApp(outer context.Context) error {
	app := e.options.App
	ctx, leave, err := app.visit(outer)
	if err != nil {
		return err
	}
	defer leave()
	app.learnMasked(ctx)
	setup, err := query[execSetup](ctx, app.Control(), "/exec/setup", true)
	if err != nil {
		return err
	}
	// A service runs at any level, but the user's own command does not.
	if err := setup.Guard.CheckAccepted(); err != nil {
		return &ConfigError{App: app.Name(), Err: fmt.Errorf("%w\nThen start the stack again", err)}
	}
	args := e.args()
	program, err := fspath.LookPath(args[0], environ.Parse(setup.Env)["PATH"], setup.Dir)
	if err != nil {
		return &ConfigError{App: app.Name(), Err: err}
	}
	// Like the app's own program, this one may lie in the real home.
	route := fspath.Follow(program)
	setup.Policy.Grant.Read = append(setup.Policy.Grant.Read, route.Path)
	setup.Policy.Ways = append(setup.Policy.Ways, route.Via...)

	e.progress.emit(Event{Kind: Guarded, Guard: setup.Guard, Exceptions: setup.Exceptions})
	err = e.run(ctx, command.Cmd{
		Args: args, Dir: setup.Dir, Env: setup.Env, User: setup.User, Tag: setup.Tag,
		Policy: &setup.Policy, Guard: setup.Guard,
		OnViolation: func(v guard.Violation) { e.progress.emit(Event{Kind: Violated, Violation: e.advised(v)[0]}) },
	})
	e.progress.refused(e.result)
	return errors.Join(e.isolationError(e.advised(e.result.Violations...), e.result.Omitted), err)
}

// advised asks the app's run for advice. If that does not answer, the violations are returned without any.
func (e *execution) advised(violations ...guard.Violation) []guard.Violation {
	if len(violations) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if advised, err := query[[]guard.Violation](ctx, e.options.App.Control(), "/exec/advice", violations); err == nil {
		return advised
	}
	return violations
}
