//go:build !linux && !darwin && !windows

package hook

import (
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// No runtime is hooked on these systems.

func parentOf(int) int                   { return 0 }
func listeners(decision.NetAccess) []int { return nil }
