package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// Diagnose reports what [Run] would refuse on this machine, with the caller's variables, before it builds anything:
// unknown variables, a given root in the real home, and a base from which the app's programs cannot run.
// It checks one app without those it needs, and assumes that [Spec.Check] has passed.
func Diagnose(ctx context.Context, spec Spec) error {
	return diagnose(ctx, spec, outlineDirectory(flatten(spec)))
}

// DiagnoseStack is [Diagnose] for an app and all that it needs, each of which may use the variables of any other.
func DiagnoseStack(ctx context.Context, spec Spec) error {
	specs := flatten(spec)
	stack := outlineDirectory(specs)
	var errs []error
	for _, one := range specs {
		errs = append(errs, diagnose(ctx, one, stack))
	}
	return errors.Join(errs...)
}

func diagnose(ctx context.Context, spec Spec, stack directory) error {
	repo, err := fspath.WorkDir(spec.Repo)
	if err != nil {
		return configErrors(spec.Name, fmt.Errorf("the repo's folder: %w", err))
	}
	trusted := spec.runsOnlySoftware()
	if spec, err = spec.withSoftware(repo); err != nil {
		return configErrors(spec.Name, err)
	}
	s := settings{spec: spec, repo: repo, stack: stack, trusted: trusted}
	var homesErr, suiteErr error
	s.homes, homesErr = parseHomes(spec)
	// A suite runs only if its own app is the one that was asked for.
	if suites := spec.allSuites(); len(suites) > 0 {
		suiteErr = spec.preflightSuites(ctx, suites, outlineDirectory(flatten(spec)))
	}
	// Base reports one that cannot be used.
	if s.base, err = root.Base(spec.Base).Make(); err != nil {
		return errors.Join(homesErr, suiteErr)
	}
	return errors.Join(homesErr, s.preflight(ctx), suiteErr)
}

// unknownPath stands for a value that only a run has. No file has this path.
const unknownPath = "\x00"

// preflight finds the errors that would otherwise show after the build, or after other apps have booted.
func (s settings) preflight(ctx context.Context) error {
	vars, err := s.checkVariables(ctx, toolchain.Kit{})
	// Only the toolchains themselves know which variables they set, and to ask them may take a process.
	if errors.As(err, new(*expand.UnknownError)) && len(s.spec.Toolchains) > 0 {
		err = nil
		if kit, kitErr := s.findKit(ctx); kitErr == nil { // the run reports a failure
			vars, err = s.checkVariables(ctx, kit)
		}
	}
	if len(s.spec.Build) > 0 {
		_, _, buildErr := expandAsCaller(s.spec.Build, "", s.stack, s.spec.withEnvNames(s.spec.buildVariables("", "", s.stack)))
		err = errors.Join(keyerr.At(buildErr, "build"), err)
	}
	if !s.stack.hasBuild { // a build may make an input
		_, inputsErr := s.spec.snapshotInputs(s.repo)
		err = errors.Join(err, inputsErr)
	}
	if noExec := root.Base(s.spec.Base).CheckExec(s.base); noExec != nil && s.runsProgramFromBase(vars) {
		err = errors.Join(err, noExec)
	}
	err = configErrors(s.spec.Name, errors.Join(err, s.spec.preflightDisplay(), s.spec.preflightShell()))
	return errors.Join(err, s.spec.preflightLevel(ctx, s.trusted))
}

// preflightLevel returns an error if the guard level cannot be had, or is weaker than the user has accepted.
func (s Spec) preflightLevel(ctx context.Context, trusted bool) error {
	_, err := sandbox.Spec{Guard: s.Guard, Fallback: s.Fallback, Trusted: trusted}.Level(ctx)
	switch {
	case ctx.Err() != nil:
		return nil // the caller reports that
	case cmp.Or(s.Guard, guard.Auto) == guard.Auto:
		return configErrors("", err) // the machine is the cause, so all apps share one error
	}
	return configErrors(s.Name, keyerr.At(err, "guard"))
}

// checkVariables expands every setting as the run will, and returns the app's variables.
func (s settings) checkVariables(ctx context.Context, kit toolchain.Kit) (environ.Vars, error) {
	spec := s.spec
	self := appInfo{Root: unknownPath, Homes: map[string]string{}}
	for _, h := range s.homes {
		self.Homes[h.name] = cmp.Or(h.path, unknownPath)
	}
	vars := environ.Layout(unknownPath+"/home", unknownPath, nil)
	own, _ := spec.variables(facts{self: self, stack: s.stack, repo: s.repo, build: unknownPath}) // Check has passed
	for name, value := range own {
		vars[name] = cmp.Or(value, unknownPath)
	}
	var errs keyedErrors
	errs.add(vars.Finish(kit, spec.Pass, spec.Env))
	words := func(words []string, key ...string) {
		_, err := expand.Command(words, vars.Lookup)
		errs.add(err, key...)
	}
	words(spec.Run, "run")
	words(spec.Reset, "reset")
	for i, command := range spec.Init {
		words(command, "init", strconv.Itoa(i))
	}
	for _, command := range spec.Ready.Commands() {
		words(command, "ready", "command")
	}
	_, err := expand.Words(spec.Ready.HeaderValues(), vars.Lookup)
	errs.add(err, "ready", "headers")
	if spec.runsInRoot() {
		words([]string{spec.Dir}, "dir")
	}
	errs.add(policy.CheckVariables(spec.Allow, spec.Ignore, vars.Lookup))
	for _, f := range spec.copies() {
		source, err := expand.Word(f.source, vars.Lookup)
		// A source that is missing is no error yet, because the build may make it.
		source = fspath.Abs(s.repo, fspath.Tilde(source, fspath.Home()))
		if err == nil && f.key == "templates" && fspath.Exists(source) {
			err = tree.CheckTexts(ctx, source, f.expander(vars.Lookup))
		}
		errs.add(err, f.key, f.place)
	}
	return vars, errors.Join(errs...)
}

// findKit returns the variables of the app's toolchains, from a sandbox that is removed again.
func (s settings) findKit(ctx context.Context) (_ toolchain.Kit, err error) {
	spec := s.sandboxSpec()
	spec.Env, spec.Pass, spec.Keep = nil, nil, root.KeepNever
	box := sandbox.New(ctx, spec)
	defer func() { err = errors.Join(err, box.Close(false)) }()
	if box.Dir, err = s.spec.dirOutsideRoot(s.repo); err != nil {
		return toolchain.Kit{}, err
	}
	if err = box.MakeRoot(ctx); err == nil {
		err = box.BuildEnv(ctx, sandbox.Additions{})
	}
	return toolchain.Kit{Env: box.Vars}, err
}

// runsProgramFromBase reports whether a command starts a file that lies in the root or in a cache.
// An app that only keeps data there works on any base.
func (s settings) runsProgramFromBase(vars environ.Vars) bool {
	spec := s.spec
	commands := slices.Concat([][]string{spec.Run, spec.Reset}, spec.Init, spec.Ready.Commands())
	return slices.ContainsFunc(commands, func(words []string) bool {
		args, err := expand.Command(words, vars.Lookup)
		if err != nil || len(args) == 0 {
			return false
		}
		isRelative := strings.Contains(args[0], "/") && !filepath.IsAbs(args[0])
		compiles := len(args) > 1 && args[1] == "run" && (args[0] == "go" || args[0] == "cargo")
		return strings.HasPrefix(args[0], unknownPath) || isRelative && spec.runsInRoot() || compiles
	})
}
