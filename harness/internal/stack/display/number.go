package display

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Desktops, ssh and xvfb-run count up from a number below firstNumber. Some clients keep 6000 plus the number,
// which is the display's TCP port, in 16 bits.
const firstNumber, numberCount = 2000, 50000

// reserveNumber picks a display number that nobody uses, and keeps other runs off it until it is closed.
func reserveNumber() (int, io.Closer, error) {
	const tries = 100
	for range tries {
		number := firstNumber + rand.IntN(numberCount)
		if reservation, err := reserve(number); !errors.Is(err, syscall.EADDRINUSE) {
			return number, reservation, err
		}
	}
	return 0, nil, fmt.Errorf("%d display numbers were tried, and all are in use", tries)
}

// reserve fails with EADDRINUSE if a run or an X server has the number. Clients try the abstract socket first, so
// taking the number of a server that only has a socket file would take its clients too.
func reserve(number int) (io.Closer, error) {
	socket := fmt.Sprintf("/tmp/.X11-unix/X%d", number)
	files := append(keymapFiles(number), socket, fmt.Sprintf("/tmp/.X%d-lock", number))
	if slices.ContainsFunc(files, fspath.Exists) {
		return nil, syscall.EADDRINUSE
	}
	reservation, err := net.Listen("unix", fmt.Sprintf("@scratchkit-display-%d", number))
	if err != nil {
		return nil, fmt.Errorf("reserve a display number: %w", err)
	}
	trial, err := net.Listen("unix", "@"+socket)
	if err != nil {
		reservation.Close()
		return nil, fmt.Errorf("try a display's socket: %w", err)
	}
	trial.Close()
	return reservation, nil
}
