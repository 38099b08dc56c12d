package sandbox

import (
	"github.com/scratchkit/scratchkit/harness/command"
)

// Unguarded returns a command without a policy or an environment. It belongs to the root, so it is ended with it.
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
