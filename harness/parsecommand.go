package harness

import (
	"fmt"
	"os/exec"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/expand"
)

// ParseCommand turns a command string, as scratch.yaml has them, into the words for a field such as [Spec.Run].
// A plain command, which has only words, quotes and variables, gives its own words. A string with any other shell
// syntax becomes the script of sh -euc.
func ParseCommand(line string) ([]string, error) { return expand.Parse(line) }

// preflightShell fails if a command needs sh and the machine has none, as is usual on Windows.
func (s Spec) preflightShell() error {
	commands := slices.Concat([][]string{s.Build, s.Run, s.Reset}, s.Init, s.Ready.Commands())
	for _, suite := range s.allSuites() {
		commands = append(commands, suite.Run)
	}
	i := slices.IndexFunc(commands, expand.NeedsShell)
	if i < 0 {
		return nil
	}
	if _, err := exec.LookPath("sh"); err != nil {
		return fmt.Errorf("the command %q has shell syntax, and there is no sh on PATH; install one (Git for Windows "+
			"has one), or write the command as a list of words", expand.Show(commands[i]))
	}
	return nil
}
