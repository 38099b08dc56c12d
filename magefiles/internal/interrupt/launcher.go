package interrupt

import (
	"os"
	"path/filepath"
	"slices"
)

// launchers lists the unbroken line of mage and go commands above this process,
// nearest first. A shell is none: a run may outlive the one that started it.
func launchers(parent int) []int {
	var chain []int
	pid := os.Getppid()
	if parent != 0 {
		chain, pid = []int{parent}, parentOf(parent)
	}
	for pid > 1 && isLauncher(commandLine(pid)) {
		chain, pid = append(chain, pid), parentOf(pid)
	}
	return chain
}

func isLauncher(args []string) bool {
	if len(args) == 0 {
		return false
	}
	name := filepath.Base(args[0])
	return name == "mage" || name == "go" && (slices.Contains(args, "tool") || slices.Contains(args, "run"))
}

// intact reports whether each launcher is still the parent of the one below it.
// Unlike a look at the pids themselves, that cannot be fooled by their reuse.
func intact(chain []int) bool {
	pid := os.Getppid()
	for _, launcher := range chain {
		if pid != launcher {
			return pid == 0 // Unknown, say for want of a descriptor, is not dead.
		}
		pid = parentOf(launcher)
	}
	return true
}
