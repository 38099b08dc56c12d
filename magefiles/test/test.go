// Package test holds the mage targets that run unit tests under the guard.
// Import it in a magefile with the comment "//mage:import test".
//
// A target shows its own failure, and its error carries the exit code. Return
// that error unwrapped, or mage exits with 1.
package test

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// Safe runs the Go unit tests offline, away from the real home, and names any that violate the isolation.
// Words after -- and in TEST_ARGS go to go test: mage test:safe -- -run X ./pkg/...
// SCRATCH_LEARN=1 finds what scratch.yaml lacks, and SCRATCH_LEARN=write adds it. SCRATCH_QUIET=1 is --quiet.
// SCRATCH_ALLOW_WRITE=PATH lets the tests change PATH in this run. Without Go tests, it runs all of test.suites.
// This target comes from scratchkit.
func Safe(ctx context.Context) error {
	return target.Do(func(c verbs.Caller, words []string) error { return c.Test(ctx, "", words) }, "safe")
}

// Suite runs an entry of test.suites in scratch.yaml under the same guard.
// Words after -- and in TEST_ARGS are appended to its command.
// SCRATCH_LEARN, SCRATCH_QUIET and SCRATCH_ALLOW_WRITE work as for test:safe.
// This target comes from scratchkit.
func Suite(ctx context.Context, name string) error {
	return target.Do(func(c verbs.Caller, words []string) error {
		if name == "" {
			return c.Fail("test:suite", verbs.Usage("the name of the suite is empty"))
		}
		return c.Test(ctx, name, words)
	}, "suite", name)
}
