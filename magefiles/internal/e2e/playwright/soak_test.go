//go:build integration && soak && linux

package playwright

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// These start Playwright many times. The everyday tests run the same cases as an unprivileged user.

func TestSoakViolationFailsTheRunAsRoot(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "run Playwright as root")
	checkViolationsFail(t, world.New)
}

func TestSoakNothingIsLeftAfterPlaywrightIsKilledAsRoot(t *testing.T) {
	t.Parallel()
	world.NeedRoot(t, "run Playwright as root")
	checkNothingIsLeftAfterKills(t, world.New)
}
