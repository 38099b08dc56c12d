package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/builddir"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// buildDir, in the private directory of the root, holds the app's copy of the build's output.
const buildDir = "build"

// buildVariables is what the harness adds to the caller's environment for the build.
func (s Spec) buildVariables(output, repo string, stack directory) environ.Vars {
	vars := environ.Vars{"SCRATCH_BUILD": output, "SCRATCH_REPO": repo}
	stack.addTo(vars)
	return vars
}

// build runs spec.Build one run at a time, in a directory that is kept until the checkout changes.
// It copies the output to a directory in the root, where the next build cannot change it.
func build(
	ctx context.Context, spec Spec, box *sandbox.Sandbox, stack directory, logs *logs, progress *reporter, to string,
) error {
	if len(spec.Build) == 0 {
		return nil
	}
	if _, err := box.Level(); err != nil {
		return configErrors(spec.Name, keyerr.At(err, "guard")) // the build would be wasted
	}
	return progress.step(ctx, "build", func(s *step) error {
		cache, err := box.OpenCache(ctx, root.Build, spec.Name)
		if err != nil {
			return err
		}
		vars := spec.buildVariables(cache.Path, box.Spec.Repo, stack)
		maps.Copy(vars, spec.ownEnv(box.Vars))
		cmd, err := callerCommand(spec, box, stack, vars)
		if err != nil {
			return err
		}
		s.waitFor("another run's build of " + spec.Name)
		unlock, err := cache.LockForWriting(ctx)
		if err != nil {
			return err
		}
		defer unlock()

		s.waitFor(expand.Show(cmd.Args))
		cmd.Stdout, cmd.Stderr = logs.app.File, logs.app.File
		output := builddir.Dir{
			Path: cache.Path, Record: cache.RecordPath(), Incremental: spec.Incremental,
			Command: cmd.Args, Env: append(stack.callerVariables().List(), fmt.Sprint(spec.Env)),
			Addresses: stack.portsAndRoots(),
			Sources:   builddir.Sources{Checkout: box.Checkout(), Dir: cmd.Dir, Base: filepath.Dir(box.Root.Path)},
		}
		err = output.Update(func() error {
			result, err := command.Run(ctx, spec.Runner, cmd)
			progress.noticeLeftovers("the build", result, "; start a daemon that should stay before the run")
			if err = cmp.Or(err, result.Err()); err != nil {
				s.tail = logs.tail(0)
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
		s.waitFor("the copy of " + cache.Path)
		return tree.Copy(ctx, cache.Path, to, nil)
	})
}

// portsAndRoots returns the parts of the stack's addresses that differ between runs.
func (d directory) portsAndRoots() map[string]string {
	values := map[string]string{}
	for name, app := range d.apps {
		values[name] = filepath.Base(app.Root)
		for key, port := range app.Ports {
			values[name+" "+key] = strconv.Itoa(port)
		}
	}
	return values
}
