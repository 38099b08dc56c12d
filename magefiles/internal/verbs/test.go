package verbs

import (
	"context"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Policy is a flag of [Caller.Test]. It has no Variable, because it wins over scratch.yaml and SCRATCH_POLICY does not.
var Policy = Flag{Name: "--policy", Value: "P", Help: "standard or strict, whatever scratch.yaml says"}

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
		spec.Learn, run.JSONOutput = run.Learning, suite == "" && asksForJSON(spec.Args)
		if run.JSONOutput && !run.Learning && c.Value(Quiet) == "" {
			run.QuietIfGuarded()
		}
		if spec.Packages != nil && len(spec.Packages)+len(spec.Modules)+len(spec.Args) == 0 {
			text := "no test ran: test.packages is empty in " + p.File
			if len(p.Suites()) > 0 {
				text += "; its suites run by name: " + strings.Join(p.Suites(), ", ")
			}
			run.Warn(text)
			return nil
		}
		spec.Dir, spec.Stdout, spec.Stderr, spec.Progress = c.Dir, c.Stdout, c.Stderr, run.Progress
		return p.LocateTest(safetest.Run(ctx, spec))
	}
	return c.runInMode(ctx, console.Subject{Suite: suite}, work)
}

// asksForJSON reports whether the arguments of go test hold -json.
func asksForJSON(args []string) (on bool) {
	for _, arg := range args {
		switch name, value, hasValue := strings.Cut(arg, "="); name {
		case "--", "-args", "--args":
			return on
		case "-json", "--json":
			on, _ = strconv.ParseBool(value) // go reports a bad value
			on = on || !hasValue
		}
	}
	return on
}

func testSpec(p *project.Project, suite string) (safetest.Spec, error) {
	if suite == "" {
		return p.Test()
	}
	return p.Suite(suite)
}
