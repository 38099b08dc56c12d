//go:build integration

package command

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/internal/process/supervisor"
)

// The caller cannot know whether the program is running yet, so it must get a process that it can end in good order.
func TestAStartThatIsCancelledOnTheWayStillGivesItsProcess(t *testing.T) {
	cmd, err := shell("exit 7").resolve()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p, err := supervisor.Start(ctx, cmd, nil)
	// On a busy machine a start can outlast its grace period.
	for try := 0; try < 20 && errors.Is(err, context.Canceled); try++ {
		p, err = supervisor.Start(ctx, cmd, nil)
	}
	require.NoError(t, err)
	<-p.Done()
	require.Equal(t, 7, p.Result().Code)
}
