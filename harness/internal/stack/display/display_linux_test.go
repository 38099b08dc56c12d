//go:build integration

package display

import (
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNumberOfAnotherRunOrServerIsNotTaken(t *testing.T) {
	number, reservation, err := reserveNumber()
	require.NoError(t, err)
	_, err = reserve(number)
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
	reservation.Close()

	server, err := net.Listen("unix", fmt.Sprintf("@/tmp/.X11-unix/X%d", number))
	require.NoError(t, err)
	_, err = reserve(number)
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
	server.Close()

	reservation, err = reserve(number)
	require.NoError(t, err)
	reservation.Close()
}
