//go:build integration

package command

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

func TestASpareTakesOnlyACommandLikeItsOwnAndCanBeDismissed(t *testing.T) {
	here, elsewhere := shell("true"), shell("true")
	here.Dir, elsewhere.Dir = t.TempDir(), t.TempDir()
	supervisorOf := func(runner Runner, cmd Cmd) int {
		p, err := runner.Start(t.Context(), cmd)
		require.NoError(t, err)
		<-p.Done()
		require.NoError(t, p.Result().Err())
		return p.PID()
	}

	runner, dismiss := supervised{}.Standby(here)
	other := supervisorOf(runner, elsewhere)
	waiting := proc.Descendants(os.Getpid())
	require.Len(t, waiting, 1)
	assert.NotEqual(t, waiting[0], other)
	assert.Equal(t, waiting[0], supervisorOf(runner, here))
	assert.NotEqual(t, waiting[0], supervisorOf(runner, here))
	dismiss()

	_, dismiss = supervised{}.Standby(here)
	dismiss()
	assert.Empty(t, proc.Descendants(os.Getpid()))
}
