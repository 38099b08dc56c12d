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

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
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

// GroupBuilds puts the apps that have the same build into one group, and every other app into a group of its own.
func GroupBuilds(apps []*App) (groups [][]*App) {
	places := map[string]int{}
	for _, a := range apps {
		p := a.Plan
		build := fmt.Sprintf("%q %q %q %v", p.Build.Words, a.Box.Spec.Repo, p.Dir, p.Incremental)
		if i, isKnown := places[build]; isKnown && p.Build.IsSet() {
			groups[i] = append(groups[i], a)
		} else {
			places[build], groups = len(groups), append(groups, []*App{a})
		}
	}
	return groups
}

// Build runs the build of a group from [GroupBuilds], and works out its apps' variables. Every app of the stack must be
// opened. A successor keeps its new output aside until it takes over.
func Build(ctx context.Context, group []*App) error {
	var sharing [][]*App
	for _, a := range group {
		// The build gets the app's env too. That is worked out again afterwards, as a build may install a toolchain.
		if a.Plan.Build.IsSet() && len(a.Plan.Env) > 0 {
			if err := a.buildEnv(ctx, a.addresses(false)); err != nil {
				return a.Progress.Classify(ctx, "root", err)
			}
		}
		i := slices.IndexFunc(sharing, func(others []*App) bool { return !slices.ContainsFunc(others, a.buildsApart) })
		if i < 0 {
			i, sharing = len(sharing), append(sharing, nil)
		}
		sharing[i] = append(sharing[i], a)
	}
	builds, ctx := errgroup.WithContext(ctx)
	for _, apps := range sharing {
		builds.Go(func() error {
			err := apps[0].build(ctx, apps)
			for _, a := range apps {
				if err == nil {
					err = a.Progress.Classify(ctx, "root", a.finishBuild(ctx))
				}
			}
			return err
		})
	}
	return builds.Wait()
}

// buildsApart reports whether the env of two apps with the same build keeps them from sharing it: they give a variable
// different values, or the command names a variable that only one of them sets.
func (a *App) buildsApart(other *App) bool {
	own, others, words := a.Info().OwnEnv, other.Info().OwnEnv, fmt.Sprint(a.Plan.Build.Words)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(own)), maps.Keys(others)) {
		value, isSet := own[name]
		otherValue, isSetToo := others[name]
		if value != otherValue && isSet && isSetToo || isSet != isSetToo && strings.Contains(words, name) {
			return true
		}
	}
	return false
}

func (a *App) finishBuild(ctx context.Context) error {
	if old := a.predecessor; old != nil {
		if !a.Plan.Build.IsSet() && old.Plan.Build.IsSet() {
			if err := a.stage(func(dir string) error { return os.Mkdir(dir, 0o700) }); err != nil {
				return err
			}
		}
		return a.buildEnv(ctx, a.addresses(true))
	}
	return a.do(building, func() error {
		if err := a.installBuild(); err != nil {
			return err
		}
		return a.buildEnv(ctx, a.addresses(false))
	})
}

// A buildOutput describes what an app's latest build has made.
type buildOutput struct {
	// cache is the directory that the build wrote to, and stamp its builddir.Stamp at that time.
	cache string
	stamp uint64
	// sum is a hash of the content. Only an app of a live stack has one.
	sum string
	// isStaged is set while a copy waits in the staging directory.
	isStaged bool
}

// build runs the app's build, one run at a time, in a directory that is kept until the checkout changes. It stages a
// copy of the output in the root of each app that shares the build, where the next build cannot change it.
func (a *App) build(ctx context.Context, sharers []*App) error {
	p, box := a.Plan, a.Box
	if !p.Build.IsSet() {
		return nil
	}
	return a.Progress.Step(ctx, "build", func(s *event.Step) error {
		cache, err := box.OpenCache(ctx, root.Build, p.Name)
		if err != nil {
			return err
		}
		stack, env, envTexts := a.addresses(false), environ.Vars{}, map[string]string{}
		var others []string
		for _, sharer := range sharers {
			maps.Copy(env, sharer.Info().OwnEnv)
			maps.Copy(envTexts, sharer.Plan.Env)
			if sharer != a {
				others = append(others, sharer.Plan.Name)
				s.Result = "also for " + strings.Join(others, ", ")
			}
		}
		cmd, err := a.buildCommand(cache.Path, stack, env)
		if err != nil {
			return err
		}
		log, done, err := a.openBuildLog()
		if err != nil {
			return err
		}
		defer done()
		cmd.Stdout, cmd.Stderr = log.File, log.File
		s.WaitFor("another run's build of " + p.Name)
		unlock, err := cache.LockForWriting(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		s.WaitFor(expand.Show(cmd.Args))
		dir := builddir.Dir{
			Path: cache.Path, Record: cache.RecordPath(), Incremental: p.Incremental,
			Command: cmd.Args, Env: append(CallerEnv("", stack, nil).List(), fmt.Sprint(envTexts)),
			Addresses: stack.PortsAndRoots(),
			Sources:   builddir.Sources{Checkout: box.Checkout(), Dir: cmd.Dir, Base: filepath.Dir(box.Root.Path)},
		}
		err = dir.Update(func() error {
			logStart := log.End()
			result, err := command.Run(ctx, p.Runner, cmd)
			a.Progress.Leftovers("the build", result.Leftovers, "; start a daemon that should stay before the run")
			if err = cmp.Or(err, result.Err()); err != nil {
				s.LogTail = LogTail(log, logStart)
				if log != a.log {
					err = fmt.Errorf("%w; its output is in %s", err, log.Name())
				}
				return fmt.Errorf("%s: %w", expand.Show(cmd.Args), err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := box.CheckExec(); err != nil && dir.HasProgram() {
			return keyerr.At(err, "build")
		}
		s.WaitFor("the copy of " + cache.Path)
		return a.handOut(ctx, cache.Path, sharers)
	})
}

// openBuildLog returns the app's log, or for a successor a new file. The errors of a build that changes nothing would
// otherwise stay at the end of the running app's log, and be shown with every later failure.
func (a *App) openBuildLog() (_ logfile.File, done func(), err error) {
	if a.predecessor == nil {
		return a.log, func() {}, nil
	}
	var log logfile.File
	path := a.Box.Private("build.log")
	if err = a.removeFromRoot(path); err == nil {
		log, err = logfile.Create(path)
	}
	return log, func() { _ = log.Close() }, err // only the build writes to it
}

// handOut stages a build's output for each app, unless it is a successor whose root has the same already.
func (a *App) handOut(ctx context.Context, cache string, sharers []*App) error {
	output := buildOutput{cache: cache, stamp: builddir.Stamp(cache)}
	if old := a.predecessor; old != nil && old.output.cache == cache && old.output.stamp == output.stamp {
		output.sum = old.output.sum
	} else if a.config.Live {
		sum, err := builddir.Sum(cache)
		if err != nil {
			return err
		}
		output.sum = fmt.Sprint(sum)
	}
	for _, sharer := range sharers {
		sharer.output = output
		if old := sharer.predecessor; old != nil && old.output.sum == output.sum {
			old.output = output // it stays the app if nothing has changed
		} else if err := sharer.stageOutput(ctx); err != nil {
			return err
		}
	}
	return nil
}

// buildCommand returns the build: unguarded, and on the caller's terminal.
func (a *App) buildCommand(output string, stack plan.Addresses, env environ.Vars) (cmd command.Cmd, err error) {
	cmd = a.Box.Unguarded(nil)
	if cmd.Dir, err = DirOutsideRoot(a.Plan, a.Box.Spec.Repo); err != nil {
		return cmd, err
	}
	given := stack.AddTo(buildVariables(env, output, a.Box.Spec.Repo))
	vars := CallerEnv(cmd.Dir, stack, given)
	cmd.Env, cmd.Terminal = vars.List(), true
	cmd.Args, err = a.Plan.Build.Expand(vars.Lookup)
	return cmd, ExplainUnknown(err, given)
}

// stagingDir holds a build's output while the app may still be running the earlier one.
func (a *App) stagingDir() string { return a.Info().BuildDir() + ".next" }

// staged makes the paths in a text lead to the build's latest output, even if that has not been installed yet.
func (a *App) staged(text string) string {
	if !a.output.isStaged {
		return text
	}
	return strings.ReplaceAll(text, a.Info().BuildDir(), a.stagingDir())
}

func (a *App) stage(fill func(dir string) error) error {
	if err := a.removeFromRoot(a.stagingDir()); err != nil { // what a failed copy has left
		return err
	}
	a.output.isStaged = true
	return fill(a.stagingDir())
}

func (a *App) stageOutput(ctx context.Context) error {
	return a.stage(func(dir string) error { return tree.Copy(ctx, a.output.cache, dir, nil) })
}

// removeFromRoot removes a path in the private directory, unless the app has put a symlink on the way to it.
func (a *App) removeFromRoot(path string) error {
	if err := root.CheckPrivate(a.Box.Root.Path); err != nil {
		return err
	}
	return tree.Remove(path)
}

// installBuild moves a staged output to $SCRATCH_BUILD. The app must have no process.
func (a *App) installBuild() error {
	if !a.output.isStaged {
		return nil
	}
	dir := a.Info().BuildDir()
	if err := cmp.Or(a.Box.Spec.Account.Give(a.stagingDir()), a.removeFromRoot(dir)); err != nil {
		return err
	}
	if err := os.Rename(a.stagingDir(), dir); err != nil {
		return err
	}
	a.output.isStaged, a.buildStamp = false, builddir.Stamp(dir)
	return nil
}

// Rebuild builds the app again while it runs. If that succeeds, it stops the app and gives it the new output.
func (a *App) Rebuild(ctx context.Context) error {
	if !a.Plan.Build.IsSet() {
		return nil
	}
	if err := a.build(ctx, []*App{a}); err != nil {
		return err
	}
	if err := a.StopForChange(ctx); err != nil {
		return err
	}
	return a.Progress.Classify(ctx, "build", a.installBuild())
}

// RestoreBuild undoes what a stopped app has written to $SCRATCH_BUILD, and reports whether there was anything.
// It copies the output again or, if another build has replaced that since, runs the build.
func (a *App) RestoreBuild(ctx context.Context) (restored bool, err error) {
	if builddir.Stamp(a.Info().BuildDir()) == a.buildStamp {
		return false, nil
	}
	isIntact := func() bool { return builddir.Stamp(a.output.cache) == a.output.stamp }
	switch {
	case !a.Plan.Build.IsSet():
		err = a.stage(func(dir string) error { return os.Mkdir(dir, 0o700) })
	case !isIntact() || a.stageOutput(ctx) != nil || !isIntact():
		err = a.build(ctx, []*App{a})
	}
	if err == nil {
		err = a.installBuild()
	}
	return true, a.Progress.Classify(ctx, "build", err)
}
