// Package shimname maps between the name of a listed program and that of its shim.
//
// It is separate from package shim so that the packages in enforce can import it. It may import only guard.
package shimname

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// File returns the name of a program's shim. Windows goes by the extension, so there the shim of npm.cmd must be
// npm.exe: under its own name it would be read as a batch file.
func File(program string) string {
	if runtime.GOOS == "windows" {
		return strings.TrimSuffix(program, filepath.Ext(program)) + ".exe"
	}
	return program
}

// Program is the reverse of File, for the programs of some rules.
func Program(file string, rules []decision.Rule) string {
	for _, r := range rules {
		if name := filepath.Base(r.Found); File(name) == file {
			return name
		}
	}
	return file
}
