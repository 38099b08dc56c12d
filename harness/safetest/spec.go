package safetest

import (
	"os"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// Spec describes a guarded test run. The zero value runs ./... in the working directory.
type Spec struct {
	// Name names a suite of another runner. It is empty for Go tests.
	Name string
	// Run is that runner's command. Default: go test.
	Run []string
	// Repo is where relative paths start and the tests run. Default: the working directory.
	Repo string
	// Dir is where go test runs if Args name packages. If nothing names any and
	// Repo is in no module, the module that holds Dir is tested. Default: Repo.
	Dir string
	// Packages are the Go packages to test, unless Args names some. Default: ./...
	Packages []string
	// Modules are the folders of the Go modules to test, or the one word "all" for every module in Repo that has
	// tests. Packages applies only to Repo's own, and packages in Args win over both. Default: Repo's own module.
	Modules []string
	// Args go to go test, or to the end of Run. They are never expanded.
	Args []string

	// Policy says what tests may do without being listed. Default: SCRATCH_POLICY; else guard.Strict if
	// Lease or Programs is set, since only that policy reads them; else guard.Standard.
	Policy guard.Strictness
	// Learn enforces guard.Standard, and reports in a harness.Learned event what Policy would have refused.
	// Only harmful accesses fail the run. It needs a guard level that reports, and is never cached.
	Learn bool
	// Sources are more readable source roots. They expand from the caller's variables.
	Sources []string
	// Lease lists who may listen on loopback: go patterns (./desk, ./...),
	// single Go tests (./desk::TestApprove), or for another runner files,
	// directories, single pytest tests (tests/test_desk.py::test_approve) and "...".
	Lease []string
	// Programs is the inventory of what tests may start.
	Programs []guard.Program

	// Env, Pass, Toolchains, Guard, Fallback, Allow and Ignore are as in harness.Spec.
	Env             map[string]string
	Pass            []string
	Toolchains      []string
	Guard, Fallback guard.Level
	Allow, Ignore   guard.Rules

	// Base is the directory that holds the root. Default: SCRATCH_BASE, else as [harness.Base] says.
	Base string
	// Keep says when the root stays after the run. Default: SCRATCH_KEEP, else never.
	Keep harness.Keep
	// Go is the go command for Go tests, as a path or a name on PATH. It is used as it is, whatever toolchain
	// go.mod names. Default: UNIT_GO, else go.
	Go string

	// Stdout and Stderr receive the runner's output. Default: it is discarded.
	Stdout, Stderr *os.File
	// Progress receives the guard's level, notices, violations as they happen, what the tests left behind, and the
	// step "test". Calls never overlap.
	Progress func(harness.Event)
	// Runner starts the runner's process. Default: command.Supervised.
	Runner command.Runner
}
