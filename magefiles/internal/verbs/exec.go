package verbs

import (
	"context"
	"errors"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Exec runs a command in an app of a stack that is up or, with no name, in a new sandbox.
func (c Caller) Exec(ctx context.Context, name string, args []string) error {
	if len(args) == 0 {
		return c.Fail("exec", Usage("exec needs a command after --; for a shell, use shell"))
	}
	return c.execute(ctx, console.Subject{Verb: "exec", App: name}, args)
}

// Shell is Exec for the user's shell.
func (c Caller) Shell(ctx context.Context, name string) error {
	return c.execute(ctx, console.Subject{Verb: "shell", App: name}, nil)
}

func (c Caller) execute(ctx context.Context, subject console.Subject, args []string) error {
	c.watch.LeaveKeys = true
	return c.runWithReport(ctx, subject, func(ctx context.Context, p *project.Project, run *console.Run) error {
		quiet, err := c.Switch(Quiet)
		if err != nil {
			return err
		}
		if quiet {
			run.Quiet()
		}
		o, err := c.execOptions(ctx, p, subject.App)
		if err != nil {
			return err
		}
		o.Args, o.Stdin, o.Stdout, o.Stderr, o.Progress = args, c.Stdin, c.Stdout, c.Stderr, run.Progress
		run.ShowViolationsAtOnce = len(args) == 0
		code, err := harness.Exec(ctx, o)
		if code != 0 && ctx.Err() == nil && (err == nil || harness.ExitCode(err) == 3) {
			err = errors.Join(err, &console.CommandError{Title: run.Title(), Code: code})
		}
		if o.App != nil {
			return err
		}
		return p.LocateTest(err)
	})
}

// execOptions gives a new sandbox the settings under `test`, which is where the advice for its violations puts them.
func (c Caller) execOptions(ctx context.Context, p *project.Project, name string) (harness.ExecOptions, error) {
	if name != "" {
		app, err := c.find(ctx, name)
		return harness.ExecOptions{App: app}, err
	}
	test, err := p.Test()
	if test.Guard == guard.Hook { // that level is only for test runners
		test.Guard = ""
	}
	return harness.ExecOptions{
		Dir: c.Dir, Repo: p.Dir, Env: test.Env, Pass: test.Pass, Toolchains: test.Toolchains,
		Guard: test.Guard, Fallback: test.Fallback, Allow: test.Allow, Ignore: test.Ignore,
	}, err
}
