//go:build mage

// scratchkit runs apps and tests away from the real home, and proves that they stayed away.
package main

import (
	"context"

	"github.com/magefile/mage/mg"

	//mage:import scratch
	"github.com/scratchkit/scratchkit/magefiles/backup"
	//mage:import scratch
	_ "github.com/scratchkit/scratchkit/magefiles/scratch"
	//mage:import scratch
	_ "github.com/scratchkit/scratchkit/magefiles/stack"
	//mage:import test
	"github.com/scratchkit/scratchkit/magefiles/test"
)

// Check runs the guarded unit tests and the example app's suite side by side.
func Check(ctx context.Context) {
	mg.CtxDeps(ctx, test.Safe, backup.Backup)
}
