// Package gowrapper keeps go's test cache from answering a suite whose scripts replace GODEBUG.
//
// A run normally does that with a setting of its own in GODEBUG. If a script may drop the setting, a wrapper on PATH
// puts it back for each go command. Other suites get no wrapper, because it changes where they find go.
package gowrapper

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// Install writes the wrapper to binDir and puts that on the PATH in vars, if the command needs it when it runs in dir.
// The notice is not empty if its tests may come from the cache all the same.
func Install(args []string, dir string, vars environ.Vars, binDir string) (notice string, err error) {
	scripts := readScripts(args, dir)
	if !strings.Contains(scripts, "GODEBUG") {
		return "", nil
	}
	realGo, err := fspath.LookPath("go", vars["PATH"], dir)
	canWrap := err == nil && runtime.GOOS != "windows"
	namesOwnGo := strings.Contains(scripts, "/bin/go") || strings.Contains(scripts, "go/bin")
	if (!canWrap || namesOwnGo) && strings.Contains(scripts, "GOFLAGS") && !strings.Contains(scripts, "-count") {
		notice = "the suite sets both GOFLAGS and GODEBUG, so go may answer its tests from the cache; add -count=1"
	}
	if !canWrap {
		return notice, nil
	}
	if err := os.MkdirAll(binDir, 0o755); err != nil {
		return "", err
	}
	vars.Prepend(binDir)
	script := fmt.Sprintf("#!/bin/sh\nGODEBUG=scratchrun=%s${GODEBUG:+,$GODEBUG} exec %s \"$@\"\n",
		rand.Text(), quote(realGo))
	return notice, os.WriteFile(filepath.Join(binDir, "go"), []byte(script), 0o755)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
