package shim

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// fileName returns the name of a program's shim. Windows goes by the extension, so there the shim of npm.cmd must be
// npm.exe: under its own name it would be read as a batch file.
func fileName(program string) string {
	if runtime.GOOS == "windows" {
		return strings.TrimSuffix(program, filepath.Ext(program)) + ".exe"
	}
	return program
}

// programName is the reverse of fileName, for the programs of some rules.
func programName(file string, rules []guard.Rule) string {
	for _, r := range rules {
		if name := filepath.Base(r.Found); fileName(name) == file {
			return name
		}
	}
	return file
}
