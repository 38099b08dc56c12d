package services

import (
	"os"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// managers are the package managers, the preferred first. key is the entry of a service's packages.
var managers = []struct{ key, program, command string }{
	{"apt", "apt-get", "sudo apt-get install"},
	{"dnf", "dnf", "sudo dnf install"},
	{"brew", "brew", "brew install"},
	{"conda", "conda", "conda create -n SERVICE -c conda-forge"},
	{"conda", "micromamba", "micromamba create -n SERVICE -c conda-forge"},
}

// installCommand returns the command of the first manager that the machine has and that has the package.
// If there is none, it gives those of all managers that have the package.
func installCommand(packages map[string]string, has func(program string) bool) string {
	var all []string
	for _, m := range managers {
		name := packages[m.key]
		if name == "" {
			continue
		}
		command := strings.Replace(m.command, "SERVICE", name, 1) + " " + name
		if has(m.program) {
			return command
		}
		all = append(all, command)
	}
	return strings.Join(all, ", or ")
}

func onPath(program string) bool {
	_, err := fspath.LookPath(program, os.Getenv("PATH"), "")
	return err == nil
}
