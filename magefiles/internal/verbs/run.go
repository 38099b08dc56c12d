package verbs

import (
	"context"
	"errors"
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
		if len(spec.Suite) > 0 {
			run.Suites = []string{app}
		}
		for _, suite := range spec.Suites {
			run.Suites = append(run.Suites, strings.TrimSuffix(app+":"+suite.Name, ":"))
		}
		suite := harness.SuiteOptions{
			Name: suiteName, Args: args, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Learn: run.Learning,
		}
		switch reuse, err := c.Switch(reuseFlag); {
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

// A mode is what the flags that run and test share ask for.
type mode struct{ learn, write, quiet bool }

func (c Caller) mode() (m mode, err error) {
	var known bool
	if value := c.Value(learnFlag); strings.EqualFold(value, "write") {
		m.learn, m.write = true, true
	} else if m.learn, known = parseSwitch(value); !known {
		return mode{}, Usage("%s is %q; use 1, write or 0", learnFlag.Variable, value)
	}
	m.write = m.write || c.On(writeFlag)
	if m.write && !m.learn {
		return mode{}, Usage("%s writes what a learning run finds; add %s", writeFlag.Name, learnFlag.Name)
	}
	m.quiet, err = c.Switch(quietFlag)
	return m, err
}

// runInMode is [Caller.runWithReport] for the verbs that have a mode.
func (c Caller) runInMode(ctx context.Context, subject console.Subject, work projectWork) error {
	return c.runWithReport(ctx, subject, func(ctx context.Context, p *project.Project, run *console.Run) error {
		m, err := c.mode()
		if err != nil {
			return err
		}
		run.Learning = m.learn
		if m.quiet {
			run.Quiet()
		}
		err = work(ctx, p, run)
		if m.write && ctx.Err() == nil { // An interrupted run has seen only some of the violations.
			return errors.Join(err, run.WriteLearned(err))
		}
		return err
	})
}
