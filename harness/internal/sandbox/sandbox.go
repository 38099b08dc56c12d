// Package sandbox gives commands a scratch root, a built environment and a guard policy, and collects their violations.
// Both apps and tests run in a sandbox.
//
// [Run] is the one way to run a guarded command that has a sandbox of its own. Go tests use [With], because each Go
// package gets a [Cell] of one shared sandbox. An app has work to do between the stages, so it calls them itself:
// [New], [Sandbox.MakeRoot], [Sandbox.BuildEnv] and [Sandbox.BuildPolicy]. An error that a setting caused is a
// *keyerr.Error.
//
// It may import command, guard, event, its own subpackages, and the packages in enforce, process and files. It may not
// import the packages in stack.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/choose"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// Spec holds the user's settings for a sandbox. Name and Repo are required.
type Spec struct {
	// Name is the first part of the root's name. App is recorded in each violation.
	Name, App string
	// Repo is where relative paths start. It is absolute and free of symlinks.
	Repo string
	// Test selects the policy and the directory layout of tests instead of those of apps.
	Test bool
	// ForTests is set for an app that serves only tests, so that its root can go in memory as theirs do.
	ForTests bool
	// Hooked is set if the caller can add hooks to its test runner, which guard level hook needs.
	Hooked bool
	// Author says who writes the files that the run leaves in the checkout, and so which later runs may change them.
	Author Author
	// Trusted is set if none of the user's commands will run, so that a weak guard level needs no acceptance.
	Trusted bool
	Base    root.Base
	// Keep is final: the caller has already applied SCRATCH_KEEP.
	Keep root.Keep
	// Identity is set if the root is the sibling of another.
	Identity root.Identity
	// JanitorFirst is as in root.Options.
	JanitorFirst bool
	// Account is the account that guarded commands run as. Default: the caller's.
	Account *Account

	// These are as in harness.Spec and safetest.Spec.
	Env             map[string]string
	EnvDefaults     map[string]string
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
	// Progress receives notices, and each distinct violation as it happens.
	Progress event.Reporter
	// OnViolation, if set, is called at every violation.
	OnViolation func()
}

// Check reports the errors in the settings that can be found without looking at this machine.
func (s Spec) Check() error {
	_, levelErr := guard.ParseLevel(string(s.Guard))
	return errors.Join(
		keyerr.At(levelErr, "guard"), keyerr.At(guard.CheckFallback(s.Fallback), "fallback"),
		environ.Check(s.Pass, s.Env), environ.Check(nil, s.EnvDefaults),
		toolchain.Check(s.Toolchains), policy.CheckRules(s.Allow, s.Ignore),
		s.Base.Check(), s.Keep.Check(),
	)
}

// Level finds the guard level that a sandbox with these settings gets, by trying it.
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
	caches          []*root.Cache
	kit             toolchain.Kit
	otherToolchains []decision.ToolchainGrant
	inputs          policy.Inputs
	inventory       shim.Inventory
	violations      collector
	indexes         sync.Map // see indexOf
}

// New returns a sandbox that has no root yet. The caller must Close it. Trying the guard level needs a process, so New
// starts that trial in the background. Cancelling ctx ends the trial.
func New(ctx context.Context, spec Spec) *Sandbox {
	if spec.Runner == nil {
		spec.Runner = command.Supervised
	}
	s := &Sandbox{Spec: spec, Dir: spec.Repo}
	s.level = sync.OnceValues(func() (guard.Status, error) { return spec.Level(ctx) })
	go s.level() //nolint:errcheck // Level returns the same result
	return s
}

// Level waits until the guard level has been tried, and returns it.
func (s *Sandbox) Level() (guard.Status, error) { return s.level() }

// Checkout is the top directory of the checkout that holds the repo.
func (s *Sandbox) Checkout() string { return fspath.Checkout(s.Spec.Repo, fspath.RealHomes()) }

// prefersMemory reports whether the root should go in memory. Only the guard level kernel can move a file from there to
// the disk for a program that expects both to be one file system.
func (s *Sandbox) prefersMemory() bool {
	forTests := s.Spec.Test && s.Spec.Author == ByProject || s.Spec.ForTests
	if !forTests || !s.Spec.Base.IsDefault() {
		return false
	}
	status, _ := s.level() // BuildPolicy reports the error
	return status.Can().SeeAllCalls
}

// MakeRoot makes the scratch root.
func (s *Sandbox) MakeRoot(ctx context.Context) (err error) {
	s.Root, err = root.New(ctx, root.Options{
		App: s.Spec.Name, Checkout: s.Spec.Repo, Base: s.Spec.Base, Keep: s.Spec.Keep, Runner: s.Spec.Runner,
		Identity: s.Spec.Identity, PreferMemory: s.prefersMemory(), JanitorFirst: s.Spec.JanitorFirst,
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
	_, _ = s.level() // wait for the process that tries the level
	if s.Root != nil {
		s.recordLeftFiles()
		keep := s.Spec.Keep.Applies(failed)
		if failed {
			err = s.Root.CheckRoom()
		}
		err = errors.Join(err, s.Root.Close(keep))
		if err == nil && keep && fspath.Exists(s.Root.Path) {
			s.Spec.Progress.Notice("kept " + s.Root.Path)
		}
	}
	for _, cache := range s.caches {
		cache.Close()
	}
	s.caches = nil
	return err
}

// finishLevel does what a level below kernel needs once the policy of tests is complete.
func (s *Sandbox) finishLevel() error {
	status := s.Cell.Status
	if status.Can().SeeAllCalls {
		return nil
	}
	if status.Level == guard.Hook && !status.Accepted && len(s.Spec.Allow.Write)+len(s.Spec.Allow.Create) > 0 {
		p := s.Cell.Policy
		p.Wider.Toolchains = nil // the user did not choose the toolchains' caches
		if open := hook.UnprotectedInHome(status, &p); len(open) > 0 {
			return keyerr.At(fmt.Errorf("at guard level hook (%s), these entries would let native code and other "+
				"programs change all of %s, because Landlock can only open whole directories. Move the files "+
				"deeper, or out of the home. %s",
				status.Why, strings.Join(open, " and "), guard.HowToAccept(guard.Hook)), "allow")
		}
	}
	return choose.MarkSandbox(filepath.Join(s.Cell.Dir, RuntimeDir))
}

// Unguarded returns a command without a policy or an environment. The command has the root's tag, so a sweep of the
// root ends it.
func (s *Sandbox) Unguarded(args []string) command.Cmd {
	return command.Cmd{Args: args, Dir: s.Dir, Tag: uint64(s.Root.Tag), Hold: s.Root.Hold}
}

// Command returns a command with the sandbox's environment, account and policy.
// Pass its last result to Record.
func (s *Sandbox) Command(args []string) command.Cmd {
	cmd := s.Unguarded(args)
	cmd.Env, cmd.User = s.Vars.List(), s.Spec.Account.credentials()
	cmd.Policy, cmd.Guard, cmd.OnViolation = &s.Cell.Policy, s.Cell.Status, s.announce
	return cmd
}

// StandBy starts the supervisor of a coming command after a delay, if the runner can do that.
// It returns the runner for that command, and a function that ends the supervisor if no command used it.
func StandBy(runner command.Runner, terminal bool, delay time.Duration) (_ command.Runner, dismiss func()) {
	early, ok := runner.(interface {
		Standby(terminal bool, delay time.Duration) (command.Runner, func())
	})
	if !ok {
		return runner, func() {}
	}
	return early.Standby(terminal, delay)
}
