package probe

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
)

// TestClosedPort dials a port that it got from the kernel and gave back. Older kernels do not list a socket that
// is bound and does not listen.
func TestClosedPort(t *testing.T) {
	for _, listens := range []bool{false, true} {
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		must(t, err)
		must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
		if listens {
			must(t, syscall.Listen(fd, 1))
		}
		address, err := syscall.Getsockname(fd)
		must(t, errors.Join(err, syscall.Close(fd)))
		_, err = net.Dial("tcp", fmt.Sprint("127.0.0.1:", address.(*syscall.SockaddrInet4).Port))
		if !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("listens=%v: got %v, want a refusal", listens, err)
		}
	}
}
