//go:build unix

package ports

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// probe reports whether a server could bind port. It tries loopback and
// wildcard in both families, since BSD lets one be bound beside the other.
//
// It only binds. Listening would expose the port for a moment, raise firewall
// prompts, and make a server that binds at that moment fail.
func probe(port int) error {
	for _, try := range []struct {
		family int
		addr   unix.Sockaddr
	}{
		{unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}},
		{unix.AF_INET, &unix.SockaddrInet4{Port: port}},
		{unix.AF_INET6, &unix.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}},
		{unix.AF_INET6, &unix.SockaddrInet6{Port: port}},
	} {
		if err := classifyBindError(bind(try.family, try.addr)); err != nil {
			return err
		}
	}
	return nil
}

func classifyBindError(err error) error {
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return errBusy
	case errors.Is(err, unix.EACCES):
		return errReserved
	case errors.Is(err, unix.EAFNOSUPPORT), errors.Is(err, unix.EPROTONOSUPPORT), errors.Is(err, unix.EADDRNOTAVAIL):
		return nil // nobody can listen on an address that the machine lacks
	}
	return err
}

func bind(family int, addr unix.Sockaddr) error {
	// macOS has no SOCK_CLOEXEC; the lock keeps a fork from inheriting the socket.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	// As servers do, so that connections in TIME_WAIT do not count.
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return os.NewSyscallError("setsockopt", err)
	}
	return os.NewSyscallError("bind", unix.Bind(fd, addr))
}
