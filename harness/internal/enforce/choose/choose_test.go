package choose

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
)

type failing struct {
	backend.Env
	err error
}

func (failing) Level() guard.Level          { return guard.Kernel }
func (f failing) Probe(*guard.Status) error { return f.err }

func TestOnlyAMissingMechanismLowersTheLevel(t *testing.T) {
	missing := []backend.Backend{failing{err: &backend.Unavailable{Reason: "too old"}}, backend.Env{}}
	status, err := firstThatWorks(missing, guard.Auto, "")
	require.NoError(t, err)
	assert.Equal(t, guard.Status{Level: guard.Env, Why: "too old"}, status)

	_, err = firstThatWorks(missing, guard.Kernel, "the test")
	assert.ErrorContains(t, err, "the test asks for guard level kernel, which cannot be had: too old")

	_, err = firstThatWorks([]backend.Backend{failing{err: syscall.EIO}, backend.Env{}}, guard.Auto, "")
	assert.ErrorIs(t, err, syscall.EIO)
}

func TestAFallbackAcceptsItsLevelAndTheStrongerOnes(t *testing.T) {
	for fallback, want := range map[guard.Level][]bool{
		"": {false, false, false}, guard.Hook: {true, false, false},
		guard.Landlock: {true, true, false}, guard.Env: {true, true, true},
	} {
		got := []bool{accepts(fallback, guard.Hook), accepts(fallback, guard.Landlock), accepts(fallback, guard.Env)}
		assert.Equal(t, want, got, fallback)
	}
}
