package project

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
	for i, offset := range n.Folds {
		if strings.HasSuffix(n.Value[:offset], ` \ `) {
			return errors.New("YAML joins these lines itself, so the backslash escapes a space; remove it")
		}
		before, err := words.Split(n.Value[:offset])
		if err != nil {
			continue // The line break is inside quotes.
		}
		line := n.Value[offset:]
		if i+1 < len(n.Folds) {
			line = n.Value[offset:n.Folds[i+1]]
		}
		next := strings.Fields(line)
		if len(before) > 0 && len(next) > 0 && startsCommand(dir, before, line) {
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

// startsCommand reports whether a line is more likely a command than more arguments for the words before it.
func startsCommand(dir string, before []string, line string) bool {
	list, err := words.Split(line)
	if err != nil || len(list) == 0 {
		list = strings.Fields(line) // A quote ends on a later line.
	}
	last, word := before[len(before)-1], list[0]
	afterFlag := strings.HasPrefix(last, "-")
	isQuoted := line[0] == '"' || line[0] == '\''
	switch {
	case last == "--", before[0] == "env" && (len(before) == 1 || assignment.MatchString(last)):
		return false // The command expects a program here.
	case strings.Contains(word, "/") && awaitsScript(before), awaitsProgram(before):
		return false
	case assignment.MatchString(word):
		rest := slices.DeleteFunc(list, assignment.MatchString)
		return len(rest) > 0 && !afterFlag && !takesAssignments(before) &&
			(namesProgram(dir, before, rest[0]) || impliesProgram(dir, rest))
	case (!isQuoted || !afterFlag && strings.Contains(word, "/")) && namesProgram(dir, before, word):
		return true
	}
	return !afterFlag && impliesProgram(dir, list) // After a flag, the word is that flag's value.
}

var interpreter = regexp.MustCompile(`^(node|python[\d.]*|sh|bash)$`)

// awaitsScript reports whether the words are an interpreter with nothing but flags.
func awaitsScript(before []string) bool {
	isOperand := func(word string) bool { return !strings.HasPrefix(word, "-") || word == "--test" }
	return interpreter.MatchString(filepath.Base(before[0])) && !slices.ContainsFunc(before[1:], isOperand)
}

var wrapper = regexp.MustCompile(`^(timeout|time|nice|nohup|npx|nyc|c8|xargs|xvfb-run)( (-\S+|\d\S*))*$`)

// awaitsProgram reports whether the words are a program that starts another, with nothing but flags and numbers.
func awaitsProgram(before []string) bool { return wrapper.MatchString(strings.Join(before, " ")) }

func namesProgram(dir string, before []string, word string) bool {
	return word == before[0] || slices.Contains(shellBuiltins, word) || isProgram(dir, word)
}

var assignmentTakers = []string{"make", "gmake", "just", "task", "sudo"}

// takesAssignments reports whether NAME=value and a program's name may be further arguments, as in `make V=1 install`
// and `cross-env CI=1 jest`.
func takesAssignments(before []string) bool {
	others := slices.DeleteFunc(slices.Clone(before), assignment.MatchString)
	return len(others) == 0 || others[len(others)-1] == "-e" || slices.ContainsFunc(others, func(word string) bool {
		name := filepath.Base(word)
		return strings.HasSuffix(name, "env") || slices.Contains(assignmentTakers, name)
	})
}

var (
	sourcedFile  = regexp.MustCompile(`(\.(sh|bash|env)|/activate)$`)
	installedBin = regexp.MustCompile(`(^|/)(\.bin|\.?venv/bin)/[\w-]+$`)
)

// impliesProgram reports whether a line starts with a program that cannot be looked up as it is written.
func impliesProgram(dir string, line []string) bool {
	switch word := line[0]; {
	case word == ".":
		return len(line) > 1 && sourcedFile.MatchString(line[1])
	case strings.HasPrefix(word, "$SCRATCH_BUILD/"), installedBin.MatchString(word):
		return true // A build or an install may make it later.
	case word == "$SHELL", word == "${SHELL}":
		return true
	case strings.HasPrefix(word, "$"):
		// Only a path counts, as values such as CI=true and USER=node are names of programs too.
		path := os.ExpandEnv(word)
		return filepath.IsAbs(path) && isProgram(dir, path)
	}
	return false
}

func isProgram(dir, name string) bool {
	if strings.ContainsAny(name, `/\`) && !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	_, err := exec.LookPath(name)
	return err == nil
}
