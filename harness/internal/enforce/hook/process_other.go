//go:build !linux && !darwin && !windows

package hook

import "github.com/scratchkit/scratchkit/harness/guard"

// No runtime is hooked on these systems.

func parentOf(int) int                { return 0 }
func listeners(guard.NetAccess) []int { return nil }
