package project

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/internal/words"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// checkOneCommand refuses shell scripts that YAML has made look like one command. Run as one, their later commands
// would become arguments of the first, and could never fail. Relative programs are looked for in dir.
func checkOneCommand(dir string, n *yamltree.Node, program string) error {
	if program == "!" {
		return errors.New("! before the program needs a shell, and none runs; use sh -c '! ...'")
	}
	if n.Kind == yamltree.List && isCommandLine(dir, program) {
		return fmt.Errorf("%q is not a program: a list holds the words of one command; "+
			"give each word its own item, or use sh -ec '...' for several commands", program)
	}
	for _, offset := range n.Folds {
		if strings.HasSuffix(n.Value[:offset], ` \ `) {
			return errors.New("YAML joins these lines itself, so the backslash escapes a space; remove it")
		}
		before, err := words.Split(n.Value[:offset])
		if err != nil {
			continue // The line break is inside quotes.
		}
		next := strings.Fields(n.Value[offset:])
		if len(before) > 0 && len(next) > 0 && startsCommand(dir, before, next[0]) {
			return fmt.Errorf("the line that starts with %q looks like a second command, but YAML joins it to the "+
				"first; use sh -ec '...; ...', or move that word up if it continues the first", next[0])
		}
	}
	return nil
}

// isCommandLine tells a command with arguments from the path of a program that has a space in it.
func isCommandLine(dir, text string) bool {
	list, _ := words.Split(text)
	if !strings.Contains(text, " ") || len(list) == 1 || isProgram(dir, text) {
		return false
	}
	return !strings.ContainsAny(text, `/\`) || len(list) > 0 && isProgram(dir, list[0])
}

var shellBuiltins = []string{"!", "cd", "echo", "exit", "export", "set", "source"}

// startsCommand reports whether the first word of a line is more likely a program than one more argument.
func startsCommand(dir string, before []string, word string) bool {
	last := before[len(before)-1]
	switch {
	case last == "--", before[0] == "env" && (len(before) == 1 || assignment.MatchString(last)):
		return false // The command expects a program here.
	case word == before[0], slices.Contains(shellBuiltins, word), isProgram(dir, word):
		return true
	}
	// A program that the build makes does not exist yet. After a flag, the word is that flag's value.
	return strings.HasPrefix(word, "$SCRATCH_BUILD/") && !strings.HasPrefix(last, "-")
}

func isProgram(dir, name string) bool {
	if strings.ContainsAny(name, `/\`) && !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	_, err := exec.LookPath(name)
	return err == nil
}
