package console

import (
	"errors"
	"fmt"

	"github.com/scratchkit/scratchkit/harness"
)

// CommandError is an exit code other than 0 from the command of exec or shell. It becomes the run's own.
type CommandError struct {
	Title string
	Code  int
}

func (e *CommandError) Error() string { return fmt.Sprintf("%s: exit code %d", e.Title, e.Code) }

// OutcomeOf is [Outcome], for a code that may be a command's and so has none of the usual meanings.
func OutcomeOf(err error, code int) string {
	if command, ok := errors.AsType[*CommandError](err); ok && command.Code == code && harness.ExitCode(err) != 3 {
		return Outcome(1)
	}
	return Outcome(code)
}
