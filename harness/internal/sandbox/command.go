package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// Unguarded returns a command without a policy or an environment. It belongs to the root, so it is ended with it.
func (s *Sandbox) Unguarded(args []string) command.Cmd {
	return command.Cmd{Args: args, Dir: s.Dir, Tag: uint64(s.Root.Tag), Hold: s.Root.Hold}
}

// Command returns a command with the sandbox's environment, account and policy.
// Start it with Run, or pass its last result to Record.
func (s *Sandbox) Command(args []string) command.Cmd {
	cmd := s.Unguarded(args)
	cmd.Env, cmd.User = s.Vars.List(), s.Spec.Account.credentials()
	cmd.Policy, cmd.Guard, cmd.OnViolation = &s.Cell.Policy, s.Cell.Status, s.announce
	return cmd
}

// RunnerCommand returns the one command of a sandbox for tests: a test runner, or any other program, that is guarded
// with all that it starts. leased names the tests that may listen on loopback, and "." stands for all.
func (s *Sandbox) RunnerCommand(args, leased []string) (command.Cmd, error) {
	p := &s.Cell.Policy
	// The runner itself is found on the whole PATH, and never through a shim.
	dirs := slices.DeleteFunc(slices.Clone(p.Path), func(dir string) bool { return dir == p.Shims })
	path := strings.Join(dirs, string(filepath.ListSeparator))
	program, err := fspath.LookPath(fspath.Tilde(args[0], fspath.Home()), path, s.Dir)
	if err != nil {
		return command.Cmd{}, keyerr.At(err, "run")
	}
	route := fspath.Follow(program)
	p.Suite, p.Self = s.Dir, route.Path
	p.Grant.Read = append(p.Grant.Read, route.Path)
	p.Ways = append(p.Ways, route.Via...)
	p.Lease, p.LeasedTests = slices.Contains(leased, "."), leased
	return s.Command(append([]string{program}, args[1:]...)), s.Cell.LinkShims()
}

// Run runs a command to its end, as command.Run does, and records its violations.
func (s *Sandbox) Run(ctx context.Context, cmd command.Cmd) (command.Result, error) {
	result, err := command.Run(ctx, s.runner, cmd)
	s.Record(result)
	return result, err
}
