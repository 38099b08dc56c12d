package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/display"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// runCommand runs one suite, guarded or not.
func (r *Run) runCommand(ctx context.Context, s plan.Suite) error {
	repo, dir, err := r.dirs()
	if err != nil {
		return err
	}
	self, apps := control.Describe(r.stack, r.app.Name), r.stack.Apps()
	stack := plan.NewAddresses(apps)
	given := r.app.SuiteVariables(self, stack, repo)
	extra := expandScratchVariables(r.options.Args, given)
	if s.Unguarded {
		args, vars, err := unguardedCommand(s, dir, stack, given)
		if err == nil {
			args, err = expand.AppendArgs(args, extra)
			err = keyerr.At(err, "run")
		}
		if err != nil {
			return s.Locate(err)
		}
		r.progress.Emit(event.Event{Kind: event.Unguarded})
		_, err = r.start(ctx, s, self, command.Cmd{Args: args, Dir: dir, Env: vars.List(), Hold: self.Hold})
		return err
	}

	add := sandbox.Additions{Vars: environ.Vars{}, Own: dirsOf(apps)} // the policy notes the symlinks to these
	add.Sources = slices.Clone(self.InHome)
	if r.app.Display {
		maps.Copy(add.Vars, display.Settings())
	}
	maps.Copy(add.Vars, given)
	spec, err := r.sandboxSpec(s, repo)
	if err != nil {
		return event.ConfigErrors("", err)
	}
	spec.Pass, spec.Progress = s.PassWithout(given.Lookup), r.progress
	_, err = sandbox.Run(ctx, sandbox.Job{
		Spec: spec, Prepared: r.prepared,
		Who: "the suite", Dir: dir, Words: s.Run.Words, Args: extra, Add: add, Locate: s.Locate,
		Widen: func(p *decision.Policy) { OpenStack(p, r.app, apps) },
		Start: func(ctx context.Context, cmd command.Cmd) (command.Result, error) {
			vars := environ.Parse(cmd.Env)
			vars.DisableGoTestCache()
			cmd.Env = vars.List()
			return r.start(ctx, s, self, cmd)
		},
	})
	return err
}

// dirs returns the repo, and the directory in which suites run.
func (r *Run) dirs() (repo, dir string, err error) {
	if repo, err = app.Repo(r.app); err == nil {
		dir, err = app.DirOutsideRoot(r.app, repo)
	}
	return repo, dir, err
}

// sandboxSpec returns the settings of a suite's sandbox that are known before the stack is up.
func (r *Run) sandboxSpec(s plan.Suite, repo string) (sandbox.Spec, error) {
	keep, err := r.app.Keep.OrVariable()
	return sandbox.Spec{
		Name: r.app.Name + "-suite", App: r.app.Name, Repo: repo, Base: r.app.Base, Keep: keep,
		Strictness: guard.Standard, Learn: r.options.Learn, Guard: r.app.Guard, Fallback: r.app.Fallback,
		Env: s.Env, Toolchains: s.Toolchains, Allow: s.Allow, Ignore: s.Ignore, Runner: r.app.Runner,
	}, err
}

// dirsOf returns the roots and the homes of a stack.
func dirsOf(apps []plan.Info) (dirs []string) {
	for _, info := range apps {
		dirs = slices.AppendSeq(append(dirs, info.Root), maps.Values(info.Homes))
	}
	return dirs
}

// OpenStack lets the tests of an app connect to its stack, write in that stack's directories, and do the same with the
// stack's clones.
func OpenStack(p *decision.Policy, of *plan.App, apps []plan.Info) {
	for _, dir := range dirsOf(apps) {
		if dir = fspath.Resolve(dir); !slices.Contains(p.Own, dir) {
			p.Own = append(p.Own, dir)
		}
	}
	app.OpenStack(p, of, apps)
	// The roots of clones are siblings of the root of the main app, which needs all the others.
	main := slices.MaxFunc(apps, func(a, b plan.Info) int { return len(a.NeedNames) - len(b.NeedNames) })
	roots, tags := root.Siblings(main.Root, proc.Tag(main.Tag))
	p.PeerTags = append(p.PeerTags, tags...)
	p.Grant.Write, p.Grant.Connect = append(p.Grant.Write, roots...), append(p.Grant.Connect, roots...)
}

// unguardedCommand returns the arguments and the whole environment of a suite that is not isolated.
func unguardedCommand(
	s plan.Suite, dir string, stack plan.Addresses, given environ.Vars,
) ([]string, environ.Vars, error) {
	vars := app.CallerEnv(dir, stack, given)
	envErr := vars.Finish(toolchain.Kit{}, nil, s.Env)
	// Setting GOFLAGS hides the flags that `go env -w` saved, so they are repeated.
	vars["GOFLAGS"] = cmp.Or(vars["GOFLAGS"], environ.SavedGoSettings()["GOFLAGS"])
	vars.DisableGoTestCache()
	args, err := s.Run.Expand(vars.Lookup)
	return args, vars, errors.Join(envErr, app.ExplainUnknown(err, given))
}

// start runs a suite's command on the caller's terminal and within its time, and returns a SuiteError if it fails.
func (r *Run) start(outer context.Context, s plan.Suite, self plan.Info, cmd command.Cmd) (command.Result, error) {
	ctx := outer
	if s.Timeout > 0 {
		var cancel func()
		cause := fmt.Errorf("it did not end within its timeout of %v", s.Timeout)
		ctx, cancel = event.WithTimeout(outer, s.Timeout, cause)
		defer cancel()
	}
	cmd.Tag = self.Tag // with the app's tag, the stack may connect to servers that the suite starts
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r.options.Stdin, r.options.Stdout, r.options.Stderr
	cmd.Terminal, cmd.OwnGroup = true, true
	file, _ := os.Open(self.Log) // a log that cannot be read counts as empty
	defer file.Close()
	log := logfile.File{File: file}
	logStart := log.End()
	result, err := command.Run(ctx, r.spare.Runner, cmd)
	if err == nil {
		r.progress.Leftovers("the suite", result.Leftovers, "")
	}
	if err != nil && outer.Err() != nil {
		return result, context.Cause(outer)
	}
	if err = cmp.Or(err, result.Err()); err == nil {
		return result, nil
	}
	if outer.Err() == nil && ctx.Err() != nil {
		err = context.Cause(ctx) // the time may have run out during the start
	}
	err = fmt.Errorf("%s failed: %w", strings.TrimSpace("the suite "+s.Name), err)
	return result, &event.SuiteError{App: r.app.Name, Err: err, LogTail: app.LogTail(log, logStart)}
}

var scratchVariable = lazy.Regexp(`\$(SCRATCH_\w+|\{SCRATCH_\w+\})`)

// expandScratchVariables leaves every other $ alone, because a shell has expanded these words or is going to.
func expandScratchVariables(args []string, vars environ.Vars) (expanded []string) {
	for _, arg := range args {
		expanded = append(expanded, scratchVariable().ReplaceAllStringFunc(arg, func(reference string) string {
			return cmp.Or(vars[strings.Trim(reference, "${}")], reference)
		}))
	}
	return expanded
}
