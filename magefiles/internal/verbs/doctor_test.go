package verbs

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/selfcheck"
)

func TestACheckThatTriedNothingFails(t *testing.T) {
	outcomes := []selfcheck.Outcome{{NotTried: "read-only file system"}}
	require.ErrorContains(t, judgeOutcomes(guard.Kernel, outcomes), "no accident could be tried")
	require.NoError(t, judgeOutcomes(guard.Kernel, append(outcomes, selfcheck.Outcome{Prevented: true})))
}
