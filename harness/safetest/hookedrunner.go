package safetest

import (
	"fmt"
	"runtime"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/overlay"
	"github.com/scratchkit/scratchkit/harness/internal/preload"
)

// canBeHooked reports whether the runner has an asker for guard level hook on this system.
func (s Spec) canBeHooked() bool {
	if len(s.Run) > 0 {
		return preload.Knows(s.Run[0])
	}
	return overlay.Supports(runtime.GOOS, runtime.GOARCH)
}

// command returns the runner's command, which at level hook loads an asker.
func (o *otherRunner) command(args []string) (command.Cmd, error) {
	cell := &o.box.Cell
	if cell.Status.Level != guard.Hook {
		return o.box.RunnerCommand(args, o.leased)
	}
	if err := preload.Install(cell.Dir, o.box.Vars); err != nil {
		return command.Cmd{}, fmt.Errorf("guard level hook: %w", err)
	}
	cell.Policy.Env = o.box.Vars.List()
	cell.Policy.Grant.Read = append(cell.Policy.Grant.Read, preload.Dir(cell.Dir))
	cmd, err := o.box.RunnerCommand(args, o.leased)
	if err == nil {
		cmd.Args, cmd.Env = preload.Command(cell.Dir, fspath.Resolve(cmd.Args[0]), cmd.Args, cmd.Env)
	}
	return cmd, err
}
