package safetest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/gotest"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/binaries"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// runGo runs go test, which is itself unguarded. Each test binary is guarded in a cell of its own.
func (r *run) runGo(ctx context.Context, box *sandbox.Sandbox) error {
	driver, err := r.prepareGo(ctx, box)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil || r.dryRun:
		return err
	case r.needs != nil:
		return r.testWithStacks(ctx, box, driver)
	}
	return r.testGo(ctx, box, driver, "")
}

// testGo runs go test and reports on it. needsVersion is as in gotest.Driver.Commands.
func (r *run) testGo(ctx context.Context, box *sandbox.Sandbox, driver *gotest.Driver, needsVersion string) error {
	store := box.KeepBinaries(ctx, binaries.OfTests)
	if store != nil {
		defer store.Close()
	}
	commands, err := driver.Commands(needsVersion, store)
	if err != nil {
		return r.progress.Classify(ctx, "root", err)
	}
	r.begin()
	stopFollowing := driver.Follow(func(v guard.Violation) {
		r.progress.Emit(event.Event{Kind: event.Violated, Violation: v})
	})
	result, err := r.runModules(ctx, driver, commands)
	stopFollowing()
	return r.reportGo(ctx, box, driver, r.failure(ctx, result, err))
}

// prepareGo builds the sandbox, so that every bad setting is reported before any test runs.
func (r *run) prepareGo(ctx context.Context, box *sandbox.Sandbox) (*gotest.Driver, error) {
	// go writes the test binaries into the root, unless it has a directory of its own for them.
	if err := box.CheckExec(); err != nil && environ.GoBuildSettings()["GOTMPDIR"] == "" {
		return nil, event.ConfigErrors("", err)
	}
	s := r.spec
	driver, err := gotest.New(ctx, box, gotest.Options{
		Go: s.Go, Dir: s.Dir, Packages: s.Packages, Args: s.Args, Lease: s.Lease, Modules: s.Modules, Runner: r.runner,
		Needs: r.needs != nil,
	})
	if err != nil {
		return nil, errors.Join(r.progress.Classify(ctx, "root", err), box.CheckLevel())
	}
	add := driver.Additions()
	add.Vars = r.placeholders()
	return driver, r.progress.Classify(ctx, "root", box.BuildForTests(ctx, add))
}

// runModules runs one command for each module. Its result is that of a command that failed, if one did.
func (r *run) runModules(
	ctx context.Context, driver *gotest.Driver, commands []command.Cmd,
) (worst command.Result, _ error) {
	for _, cmd := range commands {
		cmd.Stdout, cmd.Stderr = r.spec.Stdout, r.spec.Stderr
		result, err := driver.Run(ctx, cmd)
		if err != nil || ctx.Err() != nil || result.Signal != 0 || result.Err() != nil && driver.StopsAtFailure() {
			return result, err
		}
		if worst.Err() == nil {
			worst = result
		}
	}
	return worst, nil
}

// reportGo reports what each package did. failure is how go test failed, if it did.
func (r *run) reportGo(ctx context.Context, box *sandbox.Sandbox, driver *gotest.Driver, failure error) error {
	outcomes, readErr := driver.Outcomes()
	if errors.As(failure, new(*event.SuiteError)) {
		failure = cmp.Or(r.progress.Classify(ctx, "modules", driver.MissingModule(ctx)), failure)
	}
	if ctx.Err() == nil {
		readErr = errors.Join(readErr, driver.StrandedWrapper())
	}
	report := box.NewReport()
	var badLeases keyerr.List
	var unset []string
	for _, o := range outcomes {
		r.noticeLeftovers(o.Package, o.Leftovers)
		report.Add(sandbox.Findings{
			Who: o.Package, Violations: o.Violations, Omitted: o.Omitted, Noted: o.Noted,
			Left:     sandbox.Left{Home: o.Coverage.WroteHome, Checkout: o.WroteCheckout},
			Withheld: o.Withheld, Ignored: o.Ignored, IgnoredCount: o.Coverage.Ignored, Looks: o.Coverage.Looks,
		})
		if o.LookedUserUp {
			r.progress.Hint(o.Package + " failed without a violation, and it looked up the user. If a test compares " +
				"HOME with user.Current().HomeDir, they differ because HOME is a scratch home. Use os.UserHomeDir.")
		}
		unset = append(unset, o.Coverage.Unset...)
		badLeases.Add(driver.LeaseErrors(o))
	}
	if failure == nil && readErr == nil {
		failure = r.checkThatTestsRan(driver, outcomes)
	}
	box.ReportNotPassed(unset)
	if dirs := driver.ModulesNotRun(); len(dirs) > 0 {
		r.progress.Emit(event.Event{Kind: event.ModulesNotRun, Names: dirs})
	}
	return errors.Join(report.Finish(), event.ConfigErrors(r.spec.Name, badLeases.Err()), failure,
		r.progress.Classify(ctx, "test", readErr))
}

// checkThatTestsRan sends events that say whether any test ran, and used its needs. It returns an error if no test
// matched, unless the arguments only asked to list or compile tests.
func (r *run) checkThatTestsRan(driver *gotest.Driver, outcomes []gotest.Outcome) error {
	tested := driver.Tested()
	if len(tested) == 0 && driver.MeansToRunTests() {
		return event.ConfigErrors(r.spec.Name, errors.New("no test ran: the packages have no test that matches; "+
			"check the packages, -run, -skip and -tags, or use -c to compile only"))
	}
	kind := event.RanNoTest
	for _, name := range tested {
		skipped := func(o gotest.Outcome) bool { return o.Package == name && o.Coverage.Skipped }
		if !slices.ContainsFunc(outcomes, skipped) {
			kind = event.RanTests
			break
		}
	}
	r.progress.Emit(event.Event{Kind: kind})
	// Database tests usually skip in silence if their variable has another name than the one in env.
	usedNeeds := func(o gotest.Outcome) bool { return o.Coverage.UsedNeeds }
	hasPort := func(a *plan.App) bool { return len(a.Ports) > 0 }
	if r.needs != nil && slices.ContainsFunc(r.needs.Stack(), hasPort) && driver.MeansToRunTests() &&
		!slices.ContainsFunc(outcomes, usedNeeds) {
		r.progress.Emit(event.Event{Kind: event.NeedsUnused})
	}
	return nil
}
