package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
	"github.com/scratchkit/scratchkit/harness/internal/stack/display"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// Settings is an app's plan with what that means on this machine.
type Settings struct {
	// Plan has the paths of the app's software in its commands.
	Plan *plan.App
	// Repo is absolute and free of symlinks.
	Repo    string
	keep    root.Keep
	account *sandbox.Account
	homes   []home
}

func (s Settings) sandboxSpec() sandbox.Spec {
	p := s.Plan
	return sandbox.Spec{
		Name: p.Name, App: p.Name, Repo: s.Repo, Base: p.Base, Keep: s.keep, Account: s.account,
		Env: p.Env, Pass: p.Pass, Toolchains: p.Toolchains, Allow: p.Allow, Ignore: p.Ignore,
		Guard: p.Guard, Fallback: p.Fallback, Trusted: p.RunsOnlySoftware(), Runner: p.Runner,
	}
}

// A Preflight checks the apps of one stack against this machine and the caller's variables. It finds the errors that
// would otherwise show after a build, or after other apps have booted. Every run and `doctor` use it.
type Preflight struct {
	stack plan.Addresses
	// hasBuild is set if any app has a build, which may make the input of a snapshot.
	hasBuild bool
	// These save asking the machine the same question for each app.
	levels map[levelRequest]error
	bases  map[root.Base]error
}

type levelRequest struct {
	guard, fallback guard.Level
	trusted         bool
}

// NewPreflight takes all apps of a stack.
func NewPreflight(apps []*plan.App) *Preflight {
	return &Preflight{
		stack: plan.Outlines(apps), levels: map[levelRequest]error{}, bases: map[root.Base]error{},
		hasBuild: slices.ContainsFunc(apps, func(p *plan.App) bool { return p.Build.IsSet() }),
	}
}

// Repo returns an app's repo as an absolute path.
func Repo(p *plan.App) (string, error) {
	repo, err := fspath.WorkDir(p.Repo)
	if err != nil {
		return "", event.ConfigErrors(p.Name, fmt.Errorf("the repo's folder: %w", err))
	}
	return repo, nil
}

// Check returns the settings of one app, without checking its suites.
// It leaves a base that cannot be made to the caller.
func (f *Preflight) Check(ctx context.Context, p *plan.App) (s Settings, err error) {
	if s.Repo, err = Repo(p); err != nil {
		return s, err
	}
	if s.Plan, err = withSoftware(p, s.Repo); err != nil {
		return s, event.ConfigErrors(p.Name, err)
	}
	var keepErr, homesErr error
	var errs keyerr.List
	s.keep, keepErr = p.Keep.OrVariable()
	s.homes, homesErr = resolveHomes(p)
	s.account, err = sandbox.FindAccount(p.User)
	errs.Add(err)
	errs.Add(WithToolchains(ctx, s.Plan, s.Plan.Toolchains, func(kit toolchain.Kit) error {
		return f.checkVariables(ctx, s, kit)
	}))
	errs.Add(f.checkBuild(p))
	if !f.hasBuild {
		_, err := SnapshotInputs(p, s.Repo)
		errs.Add(err)
		_, err = SeedFiles(p, s.Repo)
		errs.Add(err)
	}
	if p.Display {
		errs.Add(display.Check(), "display")
	}
	errs.Add(CheckShell(slices.AppendSeq([]plan.Command{p.Build}, p.Commands())...))
	return s, errors.Join(event.ConfigErrors("", keepErr), homesErr, event.ConfigErrors(p.Name, errs.Err()),
		f.CheckLevel(ctx, p, p.RunsOnlySoftware()))
}

// CheckLevel returns an error if an app's guard level cannot be had, or is weaker than the user has accepted.
// trusted is as in sandbox.Spec.
func (f *Preflight) CheckLevel(ctx context.Context, p *plan.App, trusted bool) error {
	request := levelRequest{p.Guard, p.Fallback, trusted}
	err, isKnown := f.levels[request]
	if !isKnown {
		_, err = sandbox.Spec{Guard: p.Guard, Fallback: p.Fallback, Trusted: trusted}.Level(ctx)
		f.levels[request] = err
	}
	switch {
	case ctx.Err() != nil:
		return nil // the caller reports that
	case cmp.Or(p.Guard, guard.Auto) == guard.Auto:
		return event.ConfigErrors("", err) // the machine is the cause, so all apps share one error
	}
	return event.ConfigErrors(p.Name, keyerr.At(err, "guard"))
}

// CheckShell fails if a command needs sh and the machine has none, as is usual on Windows.
func CheckShell(commands ...plan.Command) error {
	i := slices.IndexFunc(commands, func(c plan.Command) bool { return expand.NeedsShell(c.Words) })
	if i < 0 {
		return nil
	}
	if _, err := exec.LookPath("sh"); err != nil {
		return fmt.Errorf("the command %q has shell syntax, and there is no sh on PATH; install one (Git for Windows "+
			"has one), or write the command as a list of words", expand.Show(commands[i].Words))
	}
	return nil
}

func (f *Preflight) checkBuild(p *plan.App) error {
	if !p.Build.IsSet() {
		return nil
	}
	given := buildVariables(p.OwnEnv(expand.AnyName), "", "")
	if _, err := p.Build.Expand(f.stack.Lookup(CallerEnv("", f.stack, given))); err != nil {
		return ExplainUnknown(err, f.stack.AddTo(given))
	}
	return nil
}

// WithToolchains calls check without the variables of some toolchains and, if it then misses a variable, once more
// with them. Only the toolchains themselves know which variables they set, and to ask them may take a process.
func WithToolchains(ctx context.Context, p *plan.App, names []string, check func(toolchain.Kit) error) error {
	err := check(toolchain.Kit{})
	if !errors.As(err, new(*expand.UnknownError)) || len(names) == 0 {
		return err
	}
	vars, err := toolchainVariables(ctx, p, names)
	if err != nil {
		return nil // the run reports it
	}
	return check(toolchain.Kit{Env: vars})
}

// toolchainVariables returns the variables of a sandbox that has those toolchains, and is removed again.
func toolchainVariables(ctx context.Context, p *plan.App, names []string) (vars environ.Vars, err error) {
	spec := sandbox.Spec{Name: p.Name, Base: p.Base, Keep: root.KeepNever, Toolchains: names, Runner: p.Runner}
	if spec.Repo, err = Repo(p); err != nil {
		return nil, err
	}
	box := sandbox.New(ctx, spec)
	defer func() { err = errors.Join(err, box.Close(false)) }()
	if box.Dir, err = DirOutsideRoot(p, spec.Repo); err != nil {
		return nil, err
	}
	if err = box.MakeRoot(ctx); err == nil {
		err = box.BuildEnv(ctx, sandbox.Additions{})
	}
	return box.Vars, err
}

// checkVariables expands every setting of the app as its run will.
func (f *Preflight) checkVariables(ctx context.Context, s Settings, kit toolchain.Kit) error {
	p, self := s.Plan, s.Plan.Outline()
	for _, h := range s.homes {
		self.Homes[h.Name] = cmp.Or(h.path, plan.Unknown)
	}
	vars := environ.Layout(plan.Unknown+"/home", plan.Unknown, nil)
	own, _ := p.Variables(self, f.stack, s.Repo) // compile has found any clash
	maps.Copy(vars, own)
	lookup := f.stack.Lookup(vars)
	// Only the addresses that env names are added, because a stack may have very many.
	for _, text := range p.Env {
		_, _ = expand.Word(text, func(name string) (string, bool) {
			if value, ok := lookup(name); ok {
				vars[environ.Key(name)] = value
			}
			return "", true
		})
	}
	errs := keyerr.List{vars.Finish(kit, p.PassWithout(f.stack.Lookup(own)), p.Env)}
	fromBase := false
	for c := range p.Commands() {
		args, err := c.Expand(lookup)
		errs.Add(err)
		fromBase = fromBase || err == nil && runsFromBase(p, args)
	}
	if fromBase {
		errs.Add(f.checkExec(p.Base))
	}
	_, err := expand.Words(p.Ready.HeaderValues(), lookup)
	errs.Add(err, "ready", "headers")
	if p.RunsInRoot() {
		_, err := expand.Word(p.Dir, lookup)
		errs.Add(err, "dir")
	}
	errs.Add(policy.CheckVariables(p.Allow, p.Ignore, lookup))
	for _, c := range p.Copies {
		source, err := expand.Word(c.Source, lookup)
		// A source that is missing is no error yet, because the build may make it.
		source = fspath.Abs(s.Repo, fspath.Tilde(source, fspath.Home()))
		if err == nil && c.IsTemplate && fspath.Exists(source) {
			err = tree.CheckTexts(ctx, source, expander(p, lookup))
		}
		errs.Add(err, c.Key()...)
	}
	return errs.Err()
}

// runsFromBase reports whether a command starts a file that lies in the root or in a cache.
// An app that only keeps data there works on any base.
func runsFromBase(p *plan.App, args []string) bool {
	isRelative := strings.Contains(args[0], "/") && !filepath.IsAbs(args[0])
	compiles := len(args) > 1 && args[1] == "run" && (args[0] == "go" || args[0] == "cargo")
	return strings.HasPrefix(args[0], plan.Unknown) || isRelative && p.RunsInRoot() || compiles
}

func (f *Preflight) checkExec(base root.Base) error {
	if _, isKnown := f.bases[base]; !isKnown {
		f.bases[base] = nil
		if dir, err := base.Make(); err == nil {
			f.bases[base] = base.CheckExec(dir)
		}
	}
	return f.bases[base]
}

// SnapshotInputs returns what an app's snapshot inputs match. An input that matches nothing is an error, because it
// would never show a change.
func SnapshotInputs(p *plan.App, repo string) (paths []string, _ error) {
	if p.Snapshot == nil {
		return nil, nil
	}
	var errs keyerr.List
	for i, input := range p.Snapshot.Inputs {
		found := fspath.ExpandDeep(InputPattern(repo, input))
		if len(found) == 0 {
			err := fmt.Errorf("%s matches no file in %s; correct it or remove it", input, repo)
			errs.Add(err, "snapshot", "inputs", strconv.Itoa(i))
		}
		paths = append(paths, found...)
	}
	return paths, errs.Err()
}

// InputPattern makes a snapshot input absolute.
func InputPattern(repo, input string) string {
	return filepath.Clean(fspath.Abs(repo, fspath.Tilde(input, fspath.Home())))
}
