// Code generated from the table in magefiles/internal/verbs. DO NOT EDIT.

// Package test holds the mage targets that run unit tests under the guard.
//
// Import it in a magefile with the comment "//mage:import test". A target shows its own failure, and its error
// carries the exit code. Return that error unwrapped, or mage exits with 1.
package test

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
)

// Safe runs the Go tests away from the real home, and names any that violate the isolation.
// Run it as: mage test:safe [--policy P] [--allow-write PATH] [--learn] [--write] [--quiet] [-v] [-- ARGS].
// ARGS, after those in TEST_ARGS, go to go test or to the command of test.suites.NAME.
// In a repo without Go tests, it runs all of test.suites. With no test to run, the exit code is 2.
// For go's own -v, write -- -v. With -json among ARGS, the run is quiet.
// UNIT_GO picks another installed go.
// --policy P:
// standard or strict, whatever scratch.yaml says.
// --allow-write PATH or SCRATCH_ALLOW_WRITE:
// let this run change a file or directory, such as golden files; may be repeated.
// --learn or SCRATCH_LEARN:
// find in one run all that scratch.yaml lacks.
// --write:
// with --learn, add that to scratch.yaml (or set SCRATCH_LEARN=write).
// --quiet or SCRATCH_QUIET:
// add nothing to the output of a run that passes.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// This target comes from scratchkit.
func Safe(ctx context.Context) error { return target.Do(ctx, "safe", "") }

// Suite runs an entry of test.suites in scratch.yaml under the guard.
// Run it as: mage test:suite SUITE [--policy P] [--allow-write PATH] [--learn] [--write] [--quiet] [-v] [-- ARGS].
// ARGS, after those in TEST_ARGS, go to go test or to the command of test.suites.NAME.
// In a repo without Go tests, it runs all of test.suites. With no test to run, the exit code is 2.
// For go's own -v, write -- -v. With -json among ARGS, the run is quiet.
// UNIT_GO picks another installed go.
// --policy P:
// standard or strict, whatever scratch.yaml says.
// --allow-write PATH or SCRATCH_ALLOW_WRITE:
// let this run change a file or directory, such as golden files; may be repeated.
// --learn or SCRATCH_LEARN:
// find in one run all that scratch.yaml lacks.
// --write:
// with --learn, add that to scratch.yaml (or set SCRATCH_LEARN=write).
// --quiet or SCRATCH_QUIET:
// add nothing to the output of a run that passes.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// This target comes from scratchkit.
func Suite(ctx context.Context, suite string) error { return target.Do(ctx, "suite", suite) }
