package ports

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/windows"
)

var startWinsock = sync.OnceValue(func() error {
	const version = 0x0202
	return os.NewSyscallError("WSAStartup", windows.WSAStartup(version, new(windows.WSAData)))
})

// probe reports whether a server could bind port, on loopback and wildcard in
// both families. It does not listen, which would raise a firewall prompt, and
// does not set SO_REUSEADDR, which here would bind over a running server.
func probe(port int) error {
	if err := startWinsock(); err != nil {
		return err
	}
	for _, try := range []struct {
		family int
		addr   windows.Sockaddr
	}{
		{windows.AF_INET, &windows.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}},
		{windows.AF_INET, &windows.SockaddrInet4{Port: port}},
		{windows.AF_INET6, &windows.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}},
		{windows.AF_INET6, &windows.SockaddrInet6{Port: port}},
	} {
		switch err := bind(try.family, try.addr); {
		case errors.Is(err, windows.WSAEADDRINUSE):
			return errBusy
		case errors.Is(err, windows.WSAEACCES): // Hyper-V reserves whole ranges
			return errReserved
		case errors.Is(err, windows.WSAEAFNOSUPPORT), errors.Is(err, windows.WSAEADDRNOTAVAIL):
			// Nobody can listen on an address that the machine lacks.
		case err != nil:
			return err
		}
	}
	return nil
}

func bind(family int, addr windows.Sockaddr) error {
	socket, err := windows.WSASocket(int32(family), windows.SOCK_STREAM, 0, nil, 0, windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	return errors.Join(os.NewSyscallError("bind", windows.Bind(socket, addr)), windows.Closesocket(socket))
}
