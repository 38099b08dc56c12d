package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/stack/builddir"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// CallerEnv returns the environment of a command that runs unguarded in dir: the caller's, with given on top.
func CallerEnv(dir string, stack plan.Addresses, given environ.Vars) environ.Vars {
	vars := environ.Caller()
	maps.DeleteFunc(vars, func(name, _ string) bool { return stack.Hides(name) })
	maps.Copy(vars, given)
	vars["PWD"] = dir
	if vars["GOWORK"] == "" && dir != "" && toolchain.InForeignWorkspace(dir) {
		vars["GOWORK"] = "off"
	}
	return vars
}

// ExplainUnknown says, in the error about an unknown variable of an unguarded command, which variables it has.
func ExplainUnknown(err error, given environ.Vars) error {
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		names := strings.Join(slices.Sorted(maps.Keys(given)), ", ")
		unknown.Advice = "this command gets your own variables and " + names + ". Export it, set it in env"
	}
	return err
}

// DirOutsideRoot returns where the build and the suites run, and the app too unless it runs in its root.
func DirOutsideRoot(p *plan.App, repo string) (string, error) {
	if p.RunsInRoot() {
		return repo, nil
	}
	dir := fspath.Resolve(fspath.Abs(repo, fspath.Tilde(cmp.Or(p.Dir, "."), fspath.Home())))
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	return dir, keyerr.At(err, "dir")
}

// buildVariables returns what a build gets apart from the stack's addresses and the caller's environment.
func buildVariables(ownEnv environ.Vars, output, repo string) environ.Vars {
	vars := environ.Vars{"SCRATCH_BUILD": output, "SCRATCH_REPO": repo}
	maps.Copy(vars, ownEnv)
	return vars
}

// build runs the app's build, one run at a time, in a directory that is kept until the checkout changes.
// It copies the output to a directory in the root, where the next build cannot change it.
func (a *App) build(ctx context.Context, to string) error {
	p, box := a.Plan, a.Box
	if !p.Build.IsSet() {
		return nil
	}
	return a.Progress.Step(ctx, "build", func(s *event.Step) error {
		cache, err := box.OpenCache(ctx, root.Build, p.Name)
		if err != nil {
			return err
		}
		stack := a.addresses(false)
		cmd, err := a.buildCommand(cache.Path, stack)
		if err != nil {
			return err
		}
		s.WaitFor("another run's build of " + p.Name)
		unlock, err := cache.LockForWriting(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		s.WaitFor(expand.Show(cmd.Args))
		output := builddir.Dir{
			Path: cache.Path, Record: cache.RecordPath(), Incremental: p.Incremental,
			Command: cmd.Args, Env: append(CallerEnv("", stack, nil).List(), fmt.Sprint(p.Env)),
			Addresses: stack.PortsAndRoots(),
			Sources:   builddir.Sources{Checkout: box.Checkout(), Dir: cmd.Dir, Base: filepath.Dir(box.Root.Path)},
		}
		err = output.Update(func() error {
			result, err := command.Run(ctx, p.Runner, cmd)
			a.Progress.Leftovers("the build", result.Leftovers, "; start a daemon that should stay before the run")
			if err = cmp.Or(err, result.Err()); err != nil {
				s.LogTail = LogTail(a.log, 0)
				return fmt.Errorf("%s: %w", expand.Show(cmd.Args), err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := box.CheckExec(); err != nil && output.HasProgram() {
			return keyerr.At(err, "build")
		}
		if err := root.CheckPrivate(box.Root.Path); err != nil {
			return err // during a rebuild the app is running
		}
		s.WaitFor("the copy of " + cache.Path)
		return tree.Copy(ctx, cache.Path, to, nil)
	})
}

// buildCommand returns the build: unguarded, and on the caller's terminal.
func (a *App) buildCommand(output string, stack plan.Addresses) (cmd command.Cmd, err error) {
	cmd = a.Box.Unguarded(nil)
	if cmd.Dir, err = DirOutsideRoot(a.Plan, a.Box.Spec.Repo); err != nil {
		return cmd, err
	}
	given := stack.AddTo(buildVariables(a.Info().OwnEnv, output, a.Box.Spec.Repo))
	vars := CallerEnv(cmd.Dir, stack, given)
	cmd.Env, cmd.Terminal, cmd.Stdout, cmd.Stderr = vars.List(), true, a.log.File, a.log.File
	cmd.Args, err = a.Plan.Build.Expand(vars.Lookup)
	return cmd, ExplainUnknown(err, given)
}

// Rebuild builds the app again while it runs. If that succeeds, it stops the app and gives it the new output.
func (a *App) Rebuild(ctx context.Context) error {
	if !a.Plan.Build.IsSet() {
		return nil
	}
	current := a.Info().BuildDir()
	next := current + ".next"
	remove := func(path string) error {
		if err := root.CheckPrivate(a.Box.Root.Path); err != nil {
			return err
		}
		return tree.Remove(path)
	}
	return a.Progress.Classify(ctx, "build", run(ctx,
		func(context.Context) error { return remove(next) }, // what a failed copy has left
		func(ctx context.Context) error { return a.build(ctx, next) },
		func(context.Context) error { return a.Box.Spec.Account.Give(next) },
		func(context.Context) error {
			a.Stop()
			if err := remove(current); err != nil {
				return err
			}
			return os.Rename(next, current)
		}))
}
