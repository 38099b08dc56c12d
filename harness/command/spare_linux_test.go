//go:build integration

package command

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

func TestASpareServesOneCommandAndCanBeDismissed(t *testing.T) {
	here := shell("test -e marker")
	here.Dir = t.TempDir()
	require.NoError(t, os.WriteFile(here.Dir+"/marker", nil, 0o600))
	supervisorOf := func(runner Runner, cmd Cmd) int {
		p, err := runner.Start(t.Context(), cmd)
		require.NoError(t, err)
		<-p.Done()
		require.NoError(t, p.Result().Err())
		return p.PID()
	}

	runner, dismiss := supervised{}.Standby(false, 0)
	var waiting []int
	require.Eventually(t, func() bool {
		waiting = proc.Descendants(os.Getpid())
		return len(waiting) == 1
	}, time.Minute, time.Millisecond)
	assert.Equal(t, waiting[0], supervisorOf(runner, here))
	assert.NotEqual(t, waiting[0], supervisorOf(runner, here))
	dismiss()

	_, dismiss = supervised{}.Standby(false, 0)
	dismiss()
	assert.Empty(t, proc.Descendants(os.Getpid()))
}
