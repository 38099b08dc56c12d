package sandbox

import (
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
)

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
