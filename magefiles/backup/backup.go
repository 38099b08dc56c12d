// Code generated from the table in magefiles/internal/verbs. DO NOT EDIT.

// Package backup holds the mage target scratch:backup, for a repo with an app of that name.
//
// Import it in a magefile with the comment "//mage:import scratch". A target shows its own failure, and its error
// carries the exit code. Return that error unwrapped, or mage exits with 1.
package backup

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
)

// Backup boots the app named backup, proves its isolation and runs its suite.
// Run it as: mage scratch:backup [--learn] [--write] [--quiet] [-v] [--reuse] [-- ARGS].
// ARGS, after those in SUITE_ARGS, are appended to the suite's command.
// An app with no suite takes them as the command. APP:NAME runs one of the app's suites.
// --learn or SCRATCH_LEARN:
// find in one run all that scratch.yaml lacks.
// --write:
// with --learn, add that to scratch.yaml (or set SCRATCH_LEARN=write).
// --quiet or SCRATCH_QUIET:
// add nothing to the output of a run that passes.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// --reuse or SCRATCH_REUSE:
// bring the live stack up to date, and run the suite against it.
// This target comes from scratchkit.
func Backup(ctx context.Context) error { return target.Do(ctx, "backup", "") }
