package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/mask"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// runIsolated runs the suite in a sandbox for tests. As with tests, a violation is blocked but does not end it.
func (c suiteCommand) runIsolated(ctx context.Context) (err error) {
	u := c.suite
	keep, err := root.Keep(c.spec.Keep).OrVariable()
	if err != nil {
		return configErrors("", err)
	}
	box := sandbox.New(ctx, sandbox.Spec{
		Name: c.spec.Name + "-suite", App: c.spec.Name, Repo: c.repo, Base: root.Base(c.spec.Base), Keep: keep,
		Test: true, Strictness: guard.Standard, Learn: c.options.Learn, Guard: c.spec.Guard, Runner: c.spec.Runner,
		Fallback: c.spec.Fallback,
		Env:      u.Env, Pass: without(u.Pass, c.vars), Toolchains: u.Toolchains, Allow: u.Allow, Ignore: u.Ignore, Notice: c.progress.notice,
		OnViolation: func(v guard.Violation, first bool) {
			if first {
				c.progress.emit(Event{Kind: Violated, Violation: c.own(v)})
			}
		},
	})
	box.Dir = c.dir
	defer func() {
		if closeErr := box.Close(err != nil); closeErr != nil {
			err = errors.Join(err, &AppError{App: c.spec.Name, Step: "stop", Err: closeErr})
		}
	}()
	cmd, err := c.buildSandbox(ctx, box)
	if err != nil {
		return err
	}
	c.progress.emit(Event{Kind: Guarded, Guard: box.Cell.Status, Exceptions: box.Exceptions, Policy: guard.Standard})

	result, err := c.run(ctx, cmd)
	box.Record(result)
	reportLeft(&c.progress, box, result)
	if c.options.Learn {
		c.progress.emit(Event{Kind: Learned}) // standard refuses only harm, so all that was found is in the error
	}
	violations, omitted := box.Violations()
	if len(violations)+omitted > 0 {
		for i, v := range violations {
			violations[i] = c.own(v)
		}
		return errors.Join(&IsolationError{App: c.spec.Name, Violations: violations, Omitted: omitted}, err)
	}
	if err != nil && len(result.Ignored) > 0 {
		c.progress.notice("the suite failed without a violation. What is under ignore stays refused, which may be " +
			"the cause: " + result.Ignored[0].What())
	}
	return err
}

// own marks a violation as the suite's.
func (c suiteCommand) own(v guard.Violation) guard.Violation {
	v.Suite = c.progress.suite
	return v
}

func checkCanLearn(status guard.Status) error {
	if status.Can().Report {
		return nil
	}
	return fmt.Errorf("nothing can be learned at level %s, which names no access: %s", status.Level, status.Why)
}

// buildSandbox returns the suite's command.
func (c suiteCommand) buildSandbox(ctx context.Context, box *sandbox.Sandbox) (cmd command.Cmd, err error) {
	status, err := box.Level()
	if err == nil && c.options.Learn {
		err = checkCanLearn(status)
	}
	if err != nil {
		return cmd, keyerr.At(err, "guard")
	}
	if err := box.MakeRoot(ctx); err != nil {
		return cmd, err
	}
	cmd, err = c.guardedCommand(ctx, box)
	if errors.As(err, new(*keyerr.Error)) {
		err = c.suite.locate(err)
	}
	return cmd, err
}

func (c suiteCommand) guardedCommand(ctx context.Context, box *sandbox.Sandbox) (cmd command.Cmd, err error) {
	apps := c.app.describeStack()
	add := sandbox.Additions{Vars: box.RunnerVars(), Sources: []string{box.Checkout()}}
	maps.Copy(add.Vars, c.spec.displaySettings())
	maps.Copy(add.Vars, c.vars)
	for _, app := range apps {
		add.Own = slices.AppendSeq(append(add.Own, app.Root), maps.Values(app.Homes))
	}
	if err := box.BuildEnv(ctx, add); err != nil {
		return cmd, err
	}
	disableGoTestCache(box.Vars)
	if err := box.BuildPolicy(add); err != nil {
		return cmd, err
	}
	p := &box.Cell.Policy
	p.Probes = slices.Concat(p.Probes, c.spec.displayProbes())
	for _, app := range apps {
		p.Peers = slices.AppendSeq(p.Peers, maps.Values(app.Ports))
		p.PeerRoots, p.PeerTags = append(p.PeerRoots, app.Root), append(p.PeerTags, app.Tag)
	}
	allowClones(p, c.app.describe())
	args, err := expand.Command(c.suite.Run, box.Vars.Lookup)
	if err == nil {
		args, err = expand.AppendArgs(args, expandScratchVariables(c.options.Args, c.vars))
	}
	if err != nil {
		return cmd, keyerr.At(err, "run")
	}
	return box.RunnerCommand(args, nil)
}

// reportLeft lists what a command left in its scratch home and in the checkout.
func reportLeft(progress *reporter, box *sandbox.Sandbox, result command.Result) {
	progress.refused(result)
	left := box.Cell.Left(result.Written)
	report := func(kind EventKind, files []guard.Written) {
		for i, w := range files {
			files[i].Suite, files[i].Path, files[i].File = progress.suite, mask.Text(box.Relative(w.Path)),
				box.Relative(w.File)
		}
		if len(files) > 0 {
			progress.emit(Event{Kind: kind, Files: files})
		}
	}
	report(WroteHome, left.Home)
	report(WroteCheckout, left.Checkout)
}

// ownEnv returns the values that the app's Env has in vars, for its build and its suites. It leaves out the variables that
// place the home and the temporary directory, because those commands have their own.
func (s Spec) ownEnv(vars environ.Vars) map[string]string {
	layout, own := environ.Layout("/"+unknownPath+"/home", unknownPath, nil), map[string]string{}
	for name := range s.Env {
		if name = environ.Key(name); !strings.Contains(layout[name], unknownPath) {
			own[name] = vars[name]
		}
	}
	return own
}
