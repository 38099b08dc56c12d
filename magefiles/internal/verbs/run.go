package verbs

import (
	"context"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Reuse is a flag of [Caller.Run].
var Reuse = Flag{
	Name: "--reuse", Variable: "SCRATCH_REUSE", Help: "run the suite against the live stack, which stays up",
}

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
		if len(spec.Suite) > 0 {
			run.Suites = []string{app}
		}
		for _, suite := range spec.Suites {
			run.Suites = append(run.Suites, strings.TrimSuffix(app+":"+suite.Name, ":"))
		}
		suite := harness.SuiteOptions{
			Name: suiteName, Args: args, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Learn: run.Learning,
		}
		switch reuse, err := c.Switch(Reuse); {
		case err != nil:
			return err
		case !reuse:
			return p.LocateApp(harness.Run(ctx, spec, suite))
		}
		live, err := c.find(ctx, app)
		if err != nil {
			return err
		}
		run.Progress(harness.Event{Kind: harness.Notice, App: app, Text: "using the stack that is " + whereUp(live)})
		return p.LocateApp(live.RunSuite(ctx, spec, suite))
	}
	return c.runInMode(ctx, console.Subject{App: app}, work)
}
