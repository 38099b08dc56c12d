package safetest

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/gotest"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// goRunner runs go test, which is itself unguarded. Each test binary is guarded in a cell of its own.
type goRunner struct {
	spec     Spec
	box      *sandbox.Sandbox
	driver   *gotest.Driver
	commands []command.Cmd
}

func (g *goRunner) find(ctx context.Context) (_ sandbox.Additions, err error) {
	// go writes the test binaries into the root, unless it has a directory of its own for them.
	if err := g.box.CheckExec(); err != nil && os.Getenv("GOTMPDIR")+environ.SavedGoSettings()["GOTMPDIR"] == "" {
		return sandbox.Additions{}, keyerr.At(err)
	}
	g.driver, err = gotest.New(ctx, g.box, gotest.Options{
		Go: g.spec.Go, Dir: g.spec.Dir, Packages: g.spec.Packages, Args: g.spec.Args, Lease: g.spec.Lease,
		Modules: g.spec.Modules,
	})
	if err != nil {
		return sandbox.Additions{}, err
	}
	return g.driver.Additions(), nil
}

func (g *goRunner) prepare() (err error) {
	g.commands, err = g.driver.Commands()
	return err
}

func (g *goRunner) run(ctx context.Context) (worst command.Result, _ error) {
	for _, cmd := range g.commands {
		cmd.Stdout, cmd.Stderr = g.spec.Stdout, g.spec.Stderr
		result, err := g.driver.Run(ctx, cmd)
		if err != nil || ctx.Err() != nil || result.Signal != 0 || result.Err() != nil && g.driver.StopsAtFailure() {
			return result, err
		}
		if worst.Err() == nil {
			worst = result
		}
	}
	return worst, nil
}

func (g *goRunner) follow() (stop func()) { return g.driver.Follow(g.spec.violated) }

// judgePass says whether a test ran. It returns an error if there was none to run, unless none was meant to.
func (g *goRunner) judgePass(outcomes []gotest.Outcome) error {
	tested := g.driver.Tested()
	if len(tested) == 0 && g.driver.MeansToRunTests() {
		return g.spec.configErrors(errors.New("no test ran: the packages have no test that matches; check the " +
			"packages, -run, -skip and -tags, or use -c to compile only"))
	}
	kind := harness.RanNoTest
	for _, name := range tested {
		skipped := func(o gotest.Outcome) bool { return o.Package == name && o.Coverage.Skipped }
		if !slices.ContainsFunc(outcomes, skipped) {
			kind = harness.RanTests
			break
		}
	}
	g.spec.emit(harness.Event{Kind: kind})
	return nil
}

func (g *goRunner) collect(ctx context.Context, r *report, _ command.Result, failure error) error {
	outcomes, readErr := g.driver.Outcomes()
	if errors.As(failure, new(*harness.SuiteError)) {
		failure = cmp.Or(g.spec.setupError("modules", g.driver.MissingModule(ctx)), failure)
	}
	if ctx.Err() == nil {
		readErr = errors.Join(readErr, g.driver.StrandedWrapper())
	}
	for _, o := range outcomes {
		r.addViolations(o.Violations, o.Omitted)
		r.addLists(o.Noted, o.Left)
		r.addNotices(o.Package, o.Leftovers, o.Withheld)
		r.addIgnored(o.Package, o.Ignored)
		r.addRefused(o.Coverage.Ignored, o.Coverage.Looks)
		r.addUnset(o.Coverage.Unset)
		if o.LookedUserUp {
			g.spec.hint(o.Package + " failed without a violation, and it looked up the user. If a test compares " +
				"HOME with user.Current().HomeDir, they differ because HOME is a scratch home. Use os.UserHomeDir.")
		}
		r.badSettings = append(r.badSettings, g.driver.LeaseErrors(o))
	}
	r.modulesNotRun = g.driver.ModulesNotRun()
	if failure == nil && readErr == nil {
		failure = g.judgePass(outcomes)
	}
	return errors.Join(failure, g.spec.setupError("test", readErr))
}
