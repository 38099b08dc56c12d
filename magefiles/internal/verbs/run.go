package verbs

import (
	"context"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Run boots an app, runs its suite with args appended, and cleans up. subject is APP or APP:SUITE.
func (c Caller) Run(ctx context.Context, subject string, args []string) error {
	app, suiteName, namesSuite := strings.Cut(subject, ":")
	if app == "" {
		return c.Fail("run", Usage("the name of the app is empty"))
	}
	if namesSuite && suiteName == "" {
		return c.Fail("run", Usage("the name of the suite after %q is empty", subject))
	}
	work := func(ctx context.Context, p *project.Project, run *console.Run) error {
		spec, err := p.App(app)
		if err != nil {
			return err
		}
		if args, err = arguments("SUITE_ARGS", args); err != nil {
			return err
		}
		spec.Progress = run.Progress
		suite := harness.SuiteOptions{
			Name: suiteName, Args: args, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Learn: run.Learning,
		}
		return p.LocateApp(harness.Run(ctx, spec, suite))
	}
	return c.runInMode(ctx, console.Subject{App: app}, work)
}
