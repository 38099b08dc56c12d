package safetest

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/gotest"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// goRunner runs go test, which is itself unguarded. Each test binary is guarded in a cell of its own.
type goRunner struct {
	spec   Spec
	box    *sandbox.Sandbox
	driver *gotest.Driver
}

func (g *goRunner) find(ctx context.Context) (_ sandbox.Additions, err error) {
	// go writes the test binaries into the root, unless it has a directory of its own for them.
	if err := g.box.CheckExec(); err != nil && os.Getenv("GOTMPDIR")+environ.SavedGoSettings()["GOTMPDIR"] == "" {
		return sandbox.Additions{}, keyerr.At(err)
	}
	g.driver, err = gotest.New(ctx, g.box, gotest.Options{
		Go: g.spec.Go, Dir: g.spec.Dir, Packages: g.spec.Packages, Args: g.spec.Args, Lease: g.spec.Lease,
	})
	if err != nil {
		return sandbox.Additions{}, err
	}
	return g.driver.Additions(), nil
}

func (g *goRunner) command() (command.Cmd, error) { return g.driver.Command() }

func (g *goRunner) follow() (stop func()) { return g.driver.Follow(g.spec.violated) }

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
		r.badSettings = append(r.badSettings, g.driver.LeaseErrors(o))
	}
	return errors.Join(failure, g.spec.setupError("test", readErr))
}
