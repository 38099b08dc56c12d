package proc

import "net/netip"

// Socket is a listening TCP socket, or a bound UDP one.
type Socket struct {
	Addr  netip.AddrPort
	Inode uint64
}

// Receives reports whether what is sent to a loopback address could reach the socket.
func (s Socket) Receives(to netip.AddrPort) bool {
	own, ip := s.Addr.Addr().Unmap(), to.Addr().Unmap()
	switch ip { // The kernel treats an unspecified destination as loopback.
	case netip.IPv4Unspecified():
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	}
	return s.Addr.Port() == to.Port() && (own == ip || own.IsUnspecified() && (own.Is6() || ip.Is4()))
}
