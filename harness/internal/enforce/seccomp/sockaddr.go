package seccomp

import (
	"bytes"
	"encoding/binary"
	"net/netip"
)

var native = binary.NativeEndian

// Linux's address families.
const (
	familyNone    = 0
	familyUnix    = 1
	familyIPv4    = 2
	familyIPv6    = 10
	familyNetlink = 16
	familyCrypto  = 38
)

// sockaddr is a decoded struct sockaddr.
type sockaddr struct {
	family uint16
	addr   netip.AddrPort
	// socket is a path as written, or @name. It is "@" where the kernel picks the name.
	socket   string
	abstract bool
}

// parseSockaddr reports false for what the kernel would find too short.
func parseSockaddr(raw []byte) (sockaddr, bool) {
	if len(raw) < 2 {
		return sockaddr{}, false
	}
	a := sockaddr{family: native.Uint16(raw)}
	switch a.family {
	case familyUnix:
		name := raw[2:min(len(raw), 110)]
		if a.abstract = len(name) == 0 || name[0] == 0; a.abstract {
			a.socket = "@" + string(name[min(1, len(name)):])
		} else {
			path, _, _ := bytes.Cut(name, []byte{0})
			a.socket = string(path)
		}
	case familyIPv4, familyNone: // bind and sendto take the latter for IPv4
		if len(raw) < 16 {
			return a, a.family == familyNone
		}
		a.addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), binary.BigEndian.Uint16(raw[2:]))
	case familyIPv6:
		if len(raw) < 24 {
			return a, false
		}
		a.addr = netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:24])), binary.BigEndian.Uint16(raw[2:]))
	}
	return a, true
}
