package seccomp

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

const maxSockets = 1 << 14

// sockets remembers what the tree has opened. Sockets count by inode, as a
// port passes to a stranger once it is closed.
type sockets struct {
	own   map[uint64]*ownSocket
	ports map[port]bool
	names map[string]bool
}

type port struct {
	number   uint16
	datagram bool
}

type ownSocket struct {
	bound           netip.AddrPort
	datagram, known bool
}

func (s *sockets) note(inode uint64, a guard.NetAccess) {
	if s.own == nil {
		s.own, s.ports, s.names = map[uint64]*ownSocket{}, map[port]bool{}, map[string]bool{}
	}
	if s.own[inode] == nil {
		if len(s.own) >= maxSockets {
			s.forgetClosed()
		}
		s.own[inode] = &ownSocket{datagram: a.Datagram, known: a.Socket != ""}
	}
	switch own := s.own[inode]; {
	case a.Op != guard.Bind:
	case a.Socket != "" && len(s.names) < maxSockets:
		s.names[a.Socket] = true
	case a.Socket == "":
		own.bound = a.Addr
		if a.Addr.Port() != 0 {
			own.known, s.ports[port{a.Addr.Port(), a.Datagram}] = true, true
		}
	}
}

func (s *sockets) forgetClosed() {
	open := proc.HeldSockets(self)
	for inode := range s.own {
		if !open[inode] {
			delete(s.own, inode)
		}
	}
}

// boundTo is what a socket was bound to. Without a bind, it listens on every address.
func (s *sockets) boundTo(inode uint64) netip.AddrPort {
	if own := s.own[inode]; own != nil && own.bound.IsValid() {
		return own.bound
	}
	return netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
}

// learnPort finds the port that the kernel chose for a socket.
func (s *sockets) learnPort(inode uint64) {
	own := s.own[inode]
	if own == nil || own.known || !own.bound.IsValid() {
		return
	}
	kinds := []proc.SocketKind{proc.TCPListening, proc.TCPBound}
	if own.datagram {
		kinds = []proc.SocketKind{proc.UDP}
	}
	for _, kind := range kinds {
		for _, found := range proc.Sockets(kind, 0) {
			if found.Inode == inode {
				own.known, s.ports[port{found.Addr.Port(), own.datagram}] = true, true
				return
			}
		}
	}
}

// holder finds out who listens at the address of a connect.
func (s *sockets) holder(a guard.NetAccess) guard.Holder {
	var inodes []uint64
	had := s.names[a.Socket]
	switch {
	case strings.HasPrefix(a.Socket, "@"):
		inodes = proc.AbstractSockets(a.Socket)
	case a.Socket != "" && had:
		return guard.Tree
	case a.Socket != "" && fspath.Exists(a.Socket):
		return guard.Stranger
	case a.Socket == "":
		kind := proc.TCPListening
		had = s.ports[port{a.Addr.Port(), a.Datagram}]
		if a.Datagram {
			kind = proc.UDP
		}
		for _, found := range proc.Sockets(kind, int(a.Addr.Port())) {
			if found.Receives(a.Addr) {
				inodes = append(inodes, found.Inode)
			} else if s.own[found.Inode] != nil {
				had = true // on the other address of localhost
			}
		}
	}
	// A listener that is being closed, or a connection not yet accepted, has inode 0.
	inodes = slices.DeleteFunc(inodes, func(inode uint64) bool { return inode == 0 })
	own := func(inode uint64) bool { return s.own[inode] != nil }
	switch {
	case a.Socket != "" && slices.ContainsFunc(inodes, own): // accepted connections bear the name too
		return guard.Tree
	case slices.ContainsFunc(inodes, func(inode uint64) bool { return !own(inode) }):
		return guard.Stranger
	case len(inodes) > 0:
		s.ports[port{a.Addr.Port(), a.Datagram}] = true
		return guard.Tree
	case had:
		return guard.Closed
	}
	return guard.Nobody
}

// hasBound reports whether the tree has ever bound an address.
func (s *sockets) hasBound(address localAddress) bool {
	return s.names[address.socket] || s.ports[address.port]
}
