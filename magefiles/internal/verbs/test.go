package verbs

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
	"github.com/scratchkit/scratchkit/internal/joined"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// Test runs the named entry of test.suites under the guard. With no name it runs the Go tests or, in a repo that has
// none, every entry.
func (c Caller) Test(ctx context.Context, suite string, args []string) error {
	if suite == "" {
		if suites := c.suitesInsteadOfGo(args); len(suites) > 0 {
			return c.testEach(ctx, suites, args)
		}
	}
	return c.testOne(ctx, suite, args, nil)
}

// suitesInsteadOfGo returns test.suites if there are no Go tests to run. It leaves any error for the run to report.
func (c Caller) suitesInsteadOfGo(args []string) []string {
	p, err := project.Load(c.Dir)
	if err != nil || len(p.Suites()) == 0 {
		return nil
	}
	spec, err := p.Test()
	if err != nil {
		return nil
	}
	if spec.Args, _ = arguments("TEST_ARGS", args); !selectsNoPackage(spec) && safetest.HasGoTests(p.Dir) {
		return nil
	}
	return p.Suites()
}

// selectsNoPackage reports whether the file says `packages: []`, and nothing else asks for Go tests.
func selectsNoPackage(spec safetest.Spec) bool {
	return spec.Packages != nil && len(spec.Packages)+len(spec.Modules)+len(spec.Args) == 0
}

// testEach goes on after a suite that fails, so that one run gives all results. Only a signal ends it early.
func (c Caller) testEach(ctx context.Context, suites, args []string) error {
	var errs []error
	var failed []string
	for _, suite := range suites {
		err := c.testOne(ctx, suite, args, suites)
		if err == nil {
			continue
		}
		errs, failed = append(errs, err), append(failed, suite)
		if ctx.Err() != nil || errors.As(err, new(*interrupt.Error)) {
			break
		}
	}
	err := errors.Join(errs...)
	if err == nil {
		return nil
	}
	if len(suites) > 1 {
		console.New(c.Stderr).Printf("test: suites that did not pass: %s", strings.Join(failed, ", "))
	}
	return &Exit{title: "test", code: exitCode(err), err: err}
}

// testOne runs one suite, or for "" the Go tests. together names the suites that the same command runs.
func (c Caller) testOne(ctx context.Context, suite string, args, together []string) error {
	work := func(ctx context.Context, p *project.Project, run *console.Run) error {
		spec, err := testSpec(p, suite)
		if err != nil {
			return err
		}
		if spec.Args, err = arguments("TEST_ARGS", args); err != nil {
			return err
		}
		if name := c.Value(policyFlag); name != "" {
			if spec.Policy, err = guard.ParseStrictness(name); err != nil {
				return Usage("%s: %w", policyFlag.Name, err)
			}
		}
		spec.Learn, run.JSONOutput = run.Learning, suite == "" && asksForJSON(spec.Args)
		if run.JSONOutput && !run.Learning && c.Value(quietFlag) == "" {
			run.QuietIfGuarded()
		}
		if suite == "" && selectsNoPackage(spec) {
			const advice = "list Go packages there, or a runner in test.suites"
			return Usage("no test ran: test.packages is empty in %s; %s", p.File, advice)
		}
		run.Suites = slices.DeleteFunc(p.Suites(), func(name string) bool {
			return name == suite || slices.Contains(together, name)
		})
		configured := len(spec.Allow.Write)
		for _, path := range filepath.SplitList(c.Value(allowWriteFlag)) {
			if path == "" {
				continue
			}
			if !filepath.IsAbs(path) && path != "~" && !strings.HasPrefix(path, "~/") {
				if path, err = filepath.Abs(filepath.Join(c.Dir, path)); err != nil {
					return Usage("%s: %w", allowWriteFlag.Name, err)
				}
			}
			spec.Allow.Write = append(spec.Allow.Write, strings.ReplaceAll(path, "$", "$$"))
		}
		spec.Dir, spec.Stdout, spec.Stderr, spec.Progress = c.Dir, c.Stdout, c.Stderr, run.Progress
		return p.LocateTest(blameAllowWrite(safetest.Run(ctx, spec), configured))
	}
	return c.runInMode(ctx, console.Subject{Suite: suite}, work)
}

// blameAllowWrite names the flag in the errors about the entries of allow.write that the flag added. The first
// configured entries come from scratch.yaml.
func blameAllowWrite(err error, configured int) error {
	return joined.Map(err, func(err error) error {
		e, ok := errors.AsType[*harness.ConfigError](err)
		if ok && len(e.Key) == 3 && e.Key[0] == "allow" && e.Key[1] == "write" {
			if index, _ := strconv.Atoi(e.Key[2]); index >= configured {
				return Usage("%s: %w", allowWriteFlag.Name, e.Err)
			}
		}
		return err
	})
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
