package verbs

import (
	"context"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Policy is a flag of [Caller.Test]. It has no Variable, because it wins over scratch.yaml and SCRATCH_POLICY does not.
var Policy = Flag{Name: "--policy", Value: "P", Help: "standard or strict, whatever scratch.yaml says"}

// Learn is a flag of [Caller.Test].
var Learn = Flag{Name: "--learn", Variable: "SCRATCH_LEARN", Help: "note all that the configuration lacks"}

// Test runs the named entry of test.suites under the guard or, with no name, the Go tests.
func (c Caller) Test(ctx context.Context, suite string, args []string) error {
	work := func(ctx context.Context, p *project.Project, run *console.Run) error {
		spec, err := testSpec(p, suite)
		if err != nil {
			return err
		}
		if spec.Args, err = arguments("TEST_ARGS", args); err != nil {
			return err
		}
		if name := c.Value(Policy); name != "" {
			if spec.Policy, err = guard.ParseStrictness(name); err != nil {
				return Usage("%s: %w", Policy.Name, err)
			}
		}
		spec.Learn = c.On(Learn)
		if spec.Packages != nil && len(spec.Packages)+len(spec.Args) == 0 {
			text := "no test ran: test.packages is empty in " + p.File
			if len(p.Suites()) > 0 {
				text += "; its suites run by name: " + strings.Join(p.Suites(), ", ")
			}
			run.Progress(harness.Event{Kind: harness.Notice, Text: text})
			return nil
		}
		spec.Dir, spec.Stdout, spec.Stderr, spec.Progress = c.Dir, c.Stdout, c.Stderr, run.Progress
		return p.LocateTest(safetest.Run(ctx, spec))
	}
	return c.runWithReport(ctx, console.Subject{Suite: suite}, work)
}

func testSpec(p *project.Project, suite string) (safetest.Spec, error) {
	if suite == "" {
		return p.Test()
	}
	return p.Suite(suite)
}
