//go:build covercopies

package reexec

import (
	"os"
	"path/filepath"
	"strconv"
)

// The tag covercopies is for this project's CI. A build with -cover can write its counters only once package main
// has been initialized, so here a copy plays its role from the init function of that package.

// coverDir is set by the linker. It has a directory for each user id. Most copies get no GOCOVERDIR of their own.
var coverDir string

// PlayDeferred plays the role that Play has deferred, if there is one.
var PlayDeferred = func() {}

func play(main func() (int, error)) {
	const variable = "GOCOVERDIR"
	given := os.Getenv(variable)
	dir := filepath.Join(coverDir, strconv.Itoa(os.Getuid()))
	if os.Getenv("SCRATCH_LASTING_BASE") != "" { // a guarded test has started the run, and may not write there
		dir = os.TempDir()
	}
	_ = os.Setenv(variable, dir)
	exit = os.Exit // which writes the counters
	PlayDeferred = func() {
		_ = os.Setenv(variable, given)
		Exit(main())
	}
}
