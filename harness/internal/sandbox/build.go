package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// Additions is what the caller adds to the user's settings. Paths are absolute and may contain symlinks.
type Additions struct {
	// Vars are set before the toolchains' variables, Pass and Env, which all override them.
	Vars environ.Vars
	// Path goes on PATH after the toolchains' directories and before the caller's.
	Path []string
	// Go is the toolchain that runs go test. It is nil for other test runners.
	Go *toolchain.GoInstall

	// Own are directories outside the root that the harness made, and Given are directories that the user named. Both
	// are writable.
	Own, Given []string
	// Sources are readable source directories.
	Sources []string
	// Executables are the programs that the caller will start, which may be in the real home.
	Executables []string
	// Ordinary are readable paths that every run needs, so they are not listed in Exceptions.
	Ordinary []string
	// RecordFiles asks the guard to report which sources and allowed files were used, for the test cache.
	RecordFiles bool
}

// Build builds the environment and the policy. Its error lists the bad settings of both.
func (s *Sandbox) Build(ctx context.Context, add Additions) error {
	if s.Vars != nil { // Prepare has made the home
		maps.Copy(s.Vars, add.Vars)
	} else if err := s.makeHome(ctx, add); err != nil {
		return err
	}
	return errors.Join(s.finishEnv(), s.BuildPolicy(add))
}

// BuildEnv makes the scratch home and sets Vars. It uses add.Vars and add.Path.
func (s *Sandbox) BuildEnv(ctx context.Context, add Additions) error {
	if err := s.makeHome(ctx, add); err != nil {
		return err
	}
	return s.finishEnv()
}

// makeHome makes the scratch home, and finds what the toolchains need in it.
func (s *Sandbox) makeHome(ctx context.Context, add Additions) (err error) {
	if s.Vars, err = environ.Scratch(s.Home(), s.Tmp(), s.Spec.Account.user()); err != nil {
		return err
	}
	if s.Spec.Test {
		if err := openToOtherAccounts(s.Cell.Dir); err != nil {
			return err
		}
		maps.Copy(s.Vars, environ.Vars{"SCRATCH_ROOT": s.Tmp(), "SCRATCH_BASE": s.Tmp(), "SCRATCH_REPO": s.Spec.Repo})
	}
	maps.Copy(s.Vars, add.Vars)
	if err := s.findToolchains(ctx, add.Go); err != nil {
		return event.During("toolchains", err)
	}
	s.kit.Path = append(s.kit.Path, add.Path...)
	return nil
}

func (s *Sandbox) finishEnv() error {
	return s.Vars.Finish(s.kit, s.Spec.Pass, environ.WithDefaults(s.Spec.Env, s.Spec.EnvDefaults, s.Vars.Lookup))
}

// BuildPolicy sets the cell's status and policy. The caller may add to the policy before it makes a command.
func (s *Sandbox) BuildPolicy(add Additions) error {
	sources, sourcesErr := s.findSources()
	inventory, programsErr := shim.Find(s.Spec.Programs, s.Vars, s.Spec.Repo)
	own := s.Root.Path
	if s.Spec.Test {
		own = s.Tmp()
	}
	s.inventory = inventory
	s.inputs = policy.Inputs{
		Test: s.Spec.Test, Strictness: s.Spec.Strictness, Learn: s.Spec.Learn,
		Repo: s.Spec.Repo, Allow: s.Spec.Allow, Ignore: s.Spec.Ignore,
		Own: append(slices.Clone(add.Own), own), Given: add.Given,
		Sources:  slices.Concat(add.Sources, sources),
		Programs: slices.Concat(add.Executables, inventory.Files),
		Ordinary: add.Ordinary, RecordFiles: add.RecordFiles, Tracked: s.tracked,
		Vars: s.Vars, Kit: s.kit, Toolchains: s.Spec.Toolchains, OtherToolchains: s.otherToolchains,
	}
	p, exceptions, policyErr := s.inputs.Build()
	status, levelErr := s.level()
	if err := errors.Join(sourcesErr, programsErr, policyErr, keyerr.At(levelErr, "guard")); err != nil {
		return err
	}
	if err := s.startJournal(); err != nil {
		return err
	}
	p.Root, p.CreatedRecords = s.Root.Path, string(s.journal())
	if status.Can().SeeAllCalls {
		p.Wider.Temporary = shm.Dirs()
	}
	s.Cell.Status, s.Cell.Policy, s.Exceptions = status, *p, exceptions
	if s.Spec.Test {
		return s.finishTestPolicy()
	}
	return nil
}

// finishTestPolicy adds the scratch home and the listed programs, after which PATH is final.
func (s *Sandbox) finishTestPolicy() error {
	cell, p := &s.Cell, &s.Cell.Policy
	p.Grant.Write = append(p.Grant.Write, s.Home(), filepath.Join(cell.Dir, RuntimeDir))
	p.ScratchHome = s.Home()
	p.HomeCaches = toolchain.HomeCaches(s.Home())
	p.Programs = s.inventory.Rules
	if p.EnforcesStandard() {
		s.hardenGit()
	} else if err := s.addShims(); err != nil {
		return err
	}
	p.Env = s.Vars.List()
	return s.finishLevel()
}

// hardenGit keeps any git that tests start from running the checkout's hooks or refreshing its index. Git's global
// configuration stays in the scratch home, where tests may write it. An environment variable that the spec sets is left
// as it is.
func (s *Sandbox) hardenGit() {
	hardening := environ.Parse(decision.Rule{Path: "git"}.Hardening())
	_, hasOwnEntries := s.Vars["GIT_CONFIG_COUNT"]
	for name, value := range hardening {
		isEntry := strings.HasPrefix(name, "GIT_CONFIG_KEY_") || strings.HasPrefix(name, "GIT_CONFIG_VALUE_")
		if _, set := s.Vars[name]; !set && (!isEntry || !hasOwnEntries) {
			s.Vars[name] = value
		}
	}
	if s.Vars["GIT_CONFIG_GLOBAL"] == hardening["GIT_CONFIG_GLOBAL"] {
		delete(s.Vars, "GIT_CONFIG_GLOBAL")
	}
}

// addShims puts the listed programs on PATH.
func (s *Sandbox) addShims() error {
	cell := &s.Cell
	cell.Shims = s.inventory.Names
	if len(cell.Shims) > 0 {
		if err := shim.Install(cell.Root, cell.Dir, &cell.Policy, s.Vars); err != nil {
			return err
		}
	}
	startsAny := func(r decision.Rule) bool { return r.Run[0] == guard.AnyProgram }
	if !cell.Status.Can().Block && !slices.ContainsFunc(cell.Policy.Programs, startsAny) {
		// This guard level cannot block a program that is not listed, so at least keep tests from finding one on PATH.
		s.Vars["PATH"] = shim.Dir(cell.Dir)
	}
	return nil
}

// findSources expands Spec.Sources from the caller's environment variables.
func (s *Sandbox) findSources() ([]string, error) {
	var dirs []string
	var errs []error
	for i, entry := range s.Spec.Sources {
		dir, err := expand.Word(entry, environ.Caller().Lookup)
		if err == nil && dir == "" {
			err = errors.New("the entry expands to nothing")
		}
		dir = fspath.Abs(s.Spec.Repo, fspath.Tilde(dir, fspath.Home()))
		switch {
		case err != nil:
		case slices.Contains(fspath.RealHomes(), fspath.Resolve(dir)):
			err = fmt.Errorf("%s is the real home; name the folders in it that tests read", fspath.Resolve(dir))
		case !fspath.Exists(dir):
			// This is not an error, because tests may skip when a sibling checkout is missing.
			s.Spec.Progress.Notice("sources: " + filepath.Clean(dir) + " does not exist")
		}
		dirs = append(dirs, dir)
		errs = append(errs, keyerr.At(err, "sources", strconv.Itoa(i)))
	}
	return dirs, errors.Join(errs...)
}

// testsCache names the toolchains' cache that all tests of a repo share. No app can have this name.
const testsCache = "all+tests"

// EnforcesStandard reports whether the sandbox is for tests that run under the policy standard, or for a learning run.
func (s *Sandbox) EnforcesStandard() bool {
	p := decision.Policy{Test: s.Spec.Test, Strictness: s.Spec.Strictness, Learn: s.Spec.Learn}
	return p.EnforcesStandard()
}

// findToolchains sets kit and otherToolchains.
func (s *Sandbox) findToolchains(ctx context.Context, goInstall *toolchain.GoInstall) (err error) {
	request := toolchain.Request{
		Names: s.Spec.Toolchains, Repo: s.Spec.Repo, Dir: s.Dir, Home: s.Home(), Tmp: s.Tmp(),
		Test: s.Spec.Test, Go: goInstall, Account: s.Spec.Account.user(), Runner: s.Spec.Runner,
	}
	if s.Spec.Test {
		request.GoSettings = environ.GoSettingsForChildren()
	}
	if len(request.Names) > 0 || s.EnforcesStandard() {
		name := s.Spec.Name
		if s.Spec.Test {
			name = testsCache
		}
		cache, err := s.OpenCache(ctx, root.Toolchains, name)
		if err != nil {
			return err
		}
		request.Cache = cache.Path
	}
	if s.kit, err = toolchain.Resolve(ctx, request); err != nil {
		return err
	}
	if s.Spec.Test {
		others := toolchain.Others
		if !s.EnforcesStandard() {
			others = toolchain.Survey // strict grants none of them, but says which violations standard would clear
		}
		for _, kit := range others(ctx, request) {
			s.addOtherToolchain(kit)
		}
	}
	if request.Cache == "" {
		return nil
	}
	if s.Spec.Test && s.Spec.Strictness == guard.Standard {
		lasting := filepath.Join(request.Cache, "base")
		s.Vars[root.LastingVariable], s.kit.Write = lasting, append(s.kit.Write, lasting)
	}
	return s.Spec.Account.Give(request.Cache)
}

// addOtherToolchain adds a toolchain that the spec does not name. Its paths are kept apart from those of the named
// toolchains, so that a learning run can tell that they were used. Only the policy standard gets its settings.
func (s *Sandbox) addOtherToolchain(kit toolchain.Kit) {
	s.otherToolchains = append(s.otherToolchains, decision.ToolchainGrant{
		Name: kit.Name, Read: kit.Read, Write: kit.Write, Hidden: kit.Hidden, Probes: kit.Probes,
	})
	if !s.EnforcesStandard() {
		return
	}
	maps.Copy(s.kit.Env, kit.Env)
	s.kit.Path = append(s.kit.Path, kit.Path...)
	s.kit.AddOnly = append(s.kit.AddOnly, kit.AddOnly...)
	s.kit.Hidden = append(s.kit.Hidden, kit.Credentials...)
	s.kit.Ignore.Write = append(s.kit.Ignore.Write, kit.Ignore.Write...)
}

// RemakeHome makes the scratch home again, with the toolchains' files, in a root that has been emptied. It does not
// change the environment or the policy, so other goroutines may go on reading them.
func (s *Sandbox) RemakeHome(ctx context.Context) error {
	twin := &Sandbox{Spec: s.Spec, Dir: s.Dir, Root: s.Root, Cell: s.Cell}
	err := twin.makeHome(ctx, Additions{})
	for _, cache := range twin.caches {
		cache.Close() // s has it open too
	}
	return err
}
