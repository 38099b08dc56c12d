// Package sandbox gives commands a scratch root, a built environment and a guard policy, and collects their
// violations. Apps and tests both run in one.
//
// [Open] returns a sandbox that is ready for a command:
//
//	box, err := sandbox.Open(ctx, sandbox.Spec{Name: "exec", Repo: repo, Test: true})
//	defer box.Close(failed)
//	cmd, err := box.RunnerCommand(args, nil)
//	result, err := box.Run(ctx, cmd)
//	violations, omitted := box.Violations()
//
// A caller that has work to do between the stages calls them itself: [New], [Sandbox.MakeRoot], and then either
// [Sandbox.Build] or its two halves, [Sandbox.BuildEnv] and [Sandbox.BuildPolicy].
//
// An error that a setting caused is a *keyerr.Error.
package sandbox

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/backend/choose"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/shim"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// Spec holds the user's settings for a sandbox. Name and Repo are required.
type Spec struct {
	// Name starts the root's name. App is put into each violation.
	Name, App string
	// Repo is where relative paths start. It is absolute and free of links.
	Repo string
	// Test selects the policy and the directory layout of tests instead of those of apps.
	Test bool
	// Hooked is set if the caller can make its test runner ask the judge of level hook.
	Hooked bool
	// Trusted is set if none of the user's commands will run, so that a weak guard level needs no acceptance.
	Trusted bool
	Base    root.Base
	// Keep is used as it is: the caller has read SCRATCH_KEEP.
	Keep root.Keep
	// Identity is set if the root is the sibling of another.
	Identity root.Identity
	// Account is who guarded commands run as. Default: the caller.
	Account *Account

	// These are as in harness.Spec and safetest.Spec.
	Env             map[string]string
	Pass            []string
	Toolchains      []string
	Guard, Fallback guard.Level
	Allow, Ignore   guard.Rules
	Sources         []string
	Programs        []guard.Program
	// Strictness and Learn are the Policy and Learn of safetest.Spec, with SCRATCH_POLICY already applied.
	Strictness guard.Strictness
	Learn      bool

	// Runner starts every process. Default: command.Supervised.
	Runner command.Runner
	// Notice, if set, receives what the user should know that is no failure.
	Notice func(text string)
	// OnViolation, if set, is called as each violation happens. first is false for one that it has had before, and
	// for any past the limit of a violation.Set. Only a first one has advice.
	OnViolation func(v guard.Violation, first bool)
}

// Level tries the guard level that a sandbox with these settings gets.
func (s Spec) Level(ctx context.Context) (guard.Status, error) {
	if s.Guard == guard.Hook && !s.Hooked {
		return guard.Status{}, errors.New("guard level hook works inside a test runner for Go, Python or Node, " +
			"and this command is none of those; use auto, kernel, landlock or env")
	}
	return choose.Level(ctx, choose.Request{Level: s.Guard, Fallback: s.Fallback, Hooked: s.Hooked, Trusted: s.Trusted})
}

// Sandbox is a root, an environment and a policy. Once it is built, it is safe for concurrent use.
type Sandbox struct {
	Spec Spec
	// Dir is where commands run. It starts as Spec.Repo, and the caller may change it before the policy is built.
	Dir string

	// Root is set by MakeRoot.
	Root *root.Root
	// Vars is set by BuildEnv.
	Vars environ.Vars
	// Cell gets its paths from MakeRoot, and its status and policy from BuildPolicy.
	Cell Cell
	// Exceptions, set by BuildPolicy, lists what the policy grants inside the real home beyond the checkout.
	Exceptions []string

	level           func() (guard.Status, error)
	runner          command.Runner // for Run
	dismiss         func()
	caches          []*root.Cache
	kit             toolchain.Kit
	otherToolchains []guard.ToolchainGrant
	inputs          policy.Inputs
	inventory       shim.Inventory
	violations      collector
	indexes         gitIndexes
}

// New returns a sandbox that has no root yet. The caller must Close it.
// Trying the guard level takes a process, so that starts now, in the background, and ends with ctx.
func New(ctx context.Context, spec Spec) *Sandbox {
	if spec.Runner == nil {
		spec.Runner = command.Supervised
	}
	if spec.Notice == nil {
		spec.Notice = func(string) {}
	}
	s := &Sandbox{Spec: spec, Dir: spec.Repo, runner: spec.Runner, dismiss: func() {}}
	s.level = sync.OnceValues(func() (guard.Status, error) { return spec.Level(ctx) })
	go s.level() //nolint:errcheck // Level returns the same result
	return s
}

// Open returns a sandbox that is built, and in which the checkout is readable. After an error nothing is left.
func Open(ctx context.Context, spec Spec) (*Sandbox, error) {
	s := New(ctx, spec)
	err := s.MakeRoot(ctx)
	if err == nil {
		err = s.Build(ctx, Additions{Sources: []string{s.Checkout()}})
	}
	if err != nil {
		return nil, errors.Join(err, s.Close(true))
	}
	return s, nil
}

// Level waits until the guard level has been tried, and returns it.
func (s *Sandbox) Level() (guard.Status, error) { return s.level() }

// Checkout is the top directory of the checkout that holds the repo.
func (s *Sandbox) Checkout() string { return fspath.Checkout(s.Spec.Repo, fspath.RealHomes()) }

// MakeRoot makes the scratch root.
func (s *Sandbox) MakeRoot(ctx context.Context) (err error) {
	s.Root, err = root.New(ctx, root.Options{
		App: s.Spec.Name, Checkout: s.Spec.Repo, Base: s.Spec.Base, Keep: s.Spec.Keep, Runner: s.Spec.Runner,
		Identity: s.Spec.Identity,
	})
	if err != nil {
		return err
	}
	s.Cell = Cell{Root: s.Root.Path, Dir: s.Root.Path}
	if s.Spec.Test {
		s.Cell.Dir = filepath.Join(s.Root.Path, firstCell)
	}
	return s.Spec.Account.canReach(filepath.Dir(s.Root.Path), s.Spec.Base.Setting())
}

// CheckExec returns an error if no program can run from the root.
func (s *Sandbox) CheckExec() error { return s.Spec.Base.CheckExec(filepath.Dir(s.Root.Path)) }

// Home is the scratch home.
func (s *Sandbox) Home() string { return filepath.Join(s.Cell.Dir, HomeDir) }

// Tmp is the temporary directory.
func (s *Sandbox) Tmp() string {
	if s.Spec.Test {
		return filepath.Join(s.Cell.Dir, testTmpDir)
	}
	return filepath.Join(s.Cell.Dir, TmpDir)
}

// Private is a path in the part of the root that belongs to the harness.
func (s *Sandbox) Private(name string) string { return filepath.Join(s.Root.Path, root.Private, name) }

// OpenCache opens a directory that outlives the run, and protects it from sweeps until Close.
func (s *Sandbox) OpenCache(ctx context.Context, kind root.CacheKind, name string) (*root.Cache, error) {
	cache, err := s.Spec.Base.OpenCache(ctx, s.Spec.Repo, kind, name)
	if err == nil {
		s.caches = append(s.caches, cache)
	}
	return cache, err
}

// Close removes the root, or keeps it if Spec.Keep says so. Every command must have ended.
func (s *Sandbox) Close(failed bool) (err error) {
	s.dismiss()
	_, _ = s.level() // wait for the process that tries the level
	if s.Root != nil {
		s.rememberLeft()
		keep := s.Spec.Keep.Applies(failed)
		err = s.Root.Close(keep)
		if err == nil && keep && fspath.Exists(s.Root.Path) {
			s.Spec.Notice("kept " + s.Root.Path)
		}
	}
	for _, cache := range s.caches {
		cache.Close()
	}
	s.caches = nil
	return err
}
