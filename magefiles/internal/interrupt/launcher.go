package interrupt

import (
	"os"
	"path/filepath"
	"slices"
)

// launchers lists the ancestors of this process, nearest first, up to one that is not mage or go.
// A shell does not count, because a run may outlive the shell that started it.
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

// launchersAlive reports whether each launcher is still the parent of the one below it.
// Testing only that each pid exists would go wrong when a pid is reused.
func launchersAlive(chain []int) bool {
	pid := os.Getppid()
	for _, launcher := range chain {
		if pid != launcher {
			return pid == 0 // 0 means that /proc could not be read, not that the launcher exited.
		}
		pid = parentOf(launcher)
	}
	return true
}
