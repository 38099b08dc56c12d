package guard_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
)

func TestALevelIsOneOfFourNames(t *testing.T) {
	for name, want := range map[string]guard.Level{"": guard.Auto, "auto": guard.Auto, "kernel": guard.Kernel,
		"hook": guard.Hook, "landlock": guard.Landlock, "env": guard.Env} {
		level, err := guard.ParseLevel(name)
		assert.NoError(t, err)
		assert.Equal(t, want, level)
	}
	for _, name := range []string{"off", "Kernel", " env"} {
		_, err := guard.ParseLevel(name)
		assert.ErrorContains(t, err, "use auto, kernel, hook, landlock or env", name)
	}
}

func TestOnlyTheKernelLevelHasNoGaps(t *testing.T) {
	assert.Empty(t, guard.Status{Level: guard.Kernel}.Gaps())
	assert.NotEmpty(t, guard.Status{Level: guard.Landlock, LandlockABI: 99}.Gaps())
	assert.NotEmpty(t, guard.Status{Level: guard.Hook}.Gaps())
	assert.NotEmpty(t, guard.Status{Level: guard.Env, LandlockABI: 99}.Gaps())
}

func TestLandlockNamesAGapUntilTheVersionThatClosesIt(t *testing.T) {
	for gap, closedBy := range map[string]int{"between folders": 2, "truncate": 3, "TCP is not blocked": 4,
		"signals": 6} {
		for abi := 1; abi <= 10; abi++ {
			gaps := strings.Join(guard.Status{Level: guard.Landlock, LandlockABI: abi}.Gaps(), "\n")
			assert.Equal(t, abi < closedBy, strings.Contains(gaps, gap), "%s at ABI %d", gap, abi)
		}
	}
}
