//go:build integration

package supervisor

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStartFailsWhenItsSupervisorIsStuck(t *testing.T) {
	defer func(limit time.Duration) { startLimit = limit }(startLimit)
	startLimit = 10 * time.Millisecond
	spare := NewSpare(false, 0)
	defer spare.Dismiss()
	stuck := spare.client
	require.NoError(t, stuck.handshake.Wait())
	require.NoError(t, syscall.Kill(stuck.PID(), syscall.SIGSTOP))
	_, err := syscall.Wait4(stuck.PID(), nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)

	_, err = Start(t.Context(), Command{Config: Config{Path: "/bin/true", Args: []string{"true"}, Dir: "/"}}, spare)
	require.EqualError(t, err, "its supervisor did not start it within 10ms")
	assert.NotNil(t, stuck.supervisor.ProcessState, "the supervisor has ended")
}
