package judge

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

const maxSockets = 1 << 14

// Sockets remembers the sockets that the tree has opened. It identifies them by inode, because another process can take
// a port once the tree has closed it.
type Sockets struct {
	// Incomplete is set if the tree may open sockets that are never noted.
	Incomplete bool

	own   map[uint64]*ownSocket
	ports map[port]bool
	names map[string]bool
	// unknownPorts counts the ephemeral TCP ports that the tree has been given, and whose numbers the judge could not
	// read.
	unknownPorts int
	// peers are the tags of the roots whose sockets the tree may dial. peerSockets are the sockets found in those roots
	// so far.
	peers       []proc.Tag
	peerSockets map[uint64]bool
	// reachedPeer is set once the tree has used the address of one of the peerSockets.
	reachedPeer bool
}

type ownSocket struct {
	bound                        netip.AddrPort
	datagram, known, portUnknown bool
}

// Note records a socket that the tree has bound, or from which it has sent.
func (s *Sockets) Note(inode uint64, a decision.NetAccess) {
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

// Noted reports whether a call on the socket has been recorded.
func (s *Sockets) Noted(inode uint64) bool { return s.own[inode] != nil }

func (s *Sockets) forgetClosed() {
	open := proc.HeldSockets(self)
	for inode := range s.own {
		if !open[inode] {
			delete(s.own, inode)
		}
	}
}

// BoundTo returns the address to which a socket was bound. A socket that was not bound listens on every address.
func (s *Sockets) BoundTo(inode uint64) netip.AddrPort {
	if own := s.own[inode]; own != nil && own.bound.IsValid() {
		return own.bound
	}
	return netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
}

// LearnPort finds the port that the kernel chose for a socket.
func (s *Sockets) LearnPort(inode uint64, ask func() (int, bool)) {
	own := s.own[inode]
	if own == nil || own.known || !own.bound.IsValid() {
		return
	}
	learned := func(number uint16) {
		if own.portUnknown {
			s.unknownPorts = max(0, s.unknownPorts-1)
		}
		own.known, s.ports[port{number, own.datagram}] = true, true
	}
	if number, ok := ask(); ok {
		if number != 0 {
			learned(uint16(number))
		}
		return
	}
	kinds := []proc.SocketKind{proc.TCPListening, proc.TCPBound}
	if own.datagram {
		kinds = []proc.SocketKind{proc.UDP}
	}
	for _, kind := range kinds {
		for _, found := range proc.Sockets(kind, 0) {
			if found.Inode == inode {
				learned(found.Addr.Port())
				return
			}
		}
	}
	// Before Linux 6.5, the kernel does not list a TCP socket that is bound but does not listen.
	if !own.datagram && !own.portUnknown {
		own.portUnknown = true
		s.unknownPorts++
	}
}

// claimUnknownPort assumes that p is one of the tree's ephemeral ports whose number the judge could not read. It
// reports false if there is no such port, or if p is outside the ephemeral range.
func (s *Sockets) claimUnknownPort(p port) bool {
	if s.unknownPorts == 0 || p.datagram {
		return false
	}
	var low, high uint16
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &low, &high); err != nil || p.number < low || p.number > high {
		return false
	}
	s.unknownPorts--
	s.ports[p] = true
	return true
}

// heldByPeer reports whether a process in the root of a peer holds one of the sockets.
func (s *Sockets) heldByPeer(inodes []uint64) bool {
	known := func(inode uint64) bool { return s.peerSockets[inode] }
	if len(s.peers) > 0 && !slices.ContainsFunc(inodes, known) {
		s.peerSockets = proc.TaggedSockets(s.peers)
	}
	return slices.ContainsFunc(inodes, known)
}

// HolderFor finds out who listens at an address, as a thread sees it.
func (s *Sockets) HolderFor(tid int, a decision.NetAccess) decision.Holder {
	ip := a.Addr.Addr().Unmap()
	if (strings.HasPrefix(a.Socket, "@") || ip.IsLoopback() || ip.IsUnspecified()) && InOwnNetwork(tid) {
		return decision.Tree
	}
	return s.holder(a)
}

// InOwnNetwork reports whether a thread is in a network namespace that the tree has made. No outside process is in such
// a namespace.
func InOwnNetwork(tid int) bool { return proc.InOtherNamespace(tid, "net") }

// holder finds out who listens at the address of a connect.
func (s *Sockets) holder(a decision.NetAccess) decision.Holder {
	had := s.names[a.Socket]
	if a.Socket != "" && !strings.HasPrefix(a.Socket, "@") {
		switch {
		case had:
			return decision.Tree
		case fspath.Exists(a.Socket):
			return decision.Stranger
		}
		return decision.Nobody
	}
	inodes, nearby := s.receivers(a)
	if a.Socket == "" {
		had = nearby || s.ports[port{a.Addr.Port(), a.Datagram}]
	}
	own := func(inode uint64) bool { return s.own[inode] != nil }
	if s.Incomplete && slices.ContainsFunc(inodes, func(inode uint64) bool { return !own(inode) }) {
		held := proc.HeldSockets(self)
		// A socket that was closed during that search belongs to nobody.
		still, _ := s.receivers(a)
		inodes = slices.DeleteFunc(inodes, func(inode uint64) bool { return !slices.Contains(still, inode) })
		for _, inode := range inodes {
			if held[inode] {
				s.Note(inode, decision.NetAccess{Op: guard.Bind, Addr: a.Addr, Socket: a.Socket, Datagram: a.Datagram})
			}
		}
	}
	switch {
	case a.Socket != "" && slices.ContainsFunc(inodes, own): // accepted connections bear the name too
		return decision.Tree
	case slices.ContainsFunc(inodes, func(inode uint64) bool { return !own(inode) }):
		if s.heldByPeer(inodes) {
			s.reachedPeer = true
			return decision.Tree
		}
		return decision.Stranger
	case len(inodes) > 0:
		s.ports[port{a.Addr.Port(), a.Datagram}] = true
		return decision.Tree
	case had, a.Op == guard.Connect && a.Socket == "" && s.claimUnknownPort(port{a.Addr.Port(), a.Datagram}):
		return decision.Closed
	}
	return decision.Nobody
}

// receivers lists the sockets at an IP address or an abstract name. nearby is set if the tree has that port on the
// other address of localhost.
func (s *Sockets) receivers(a decision.NetAccess) (inodes []uint64, nearby bool) {
	kind := proc.TCPListening
	if a.Datagram {
		kind = proc.UDP
	}
	if a.Socket != "" {
		inodes = proc.AbstractSockets(a.Socket)
	} else {
		for _, found := range proc.Sockets(kind, int(a.Addr.Port())) {
			if found.Receives(a.Addr) {
				inodes = append(inodes, found.Inode)
			} else if s.own[found.Inode] != nil {
				nearby = true
			}
		}
	}
	// A listener that is being closed, or a connection not yet accepted, has inode 0.
	return slices.DeleteFunc(inodes, func(inode uint64) bool { return inode == 0 }), nearby
}

// hasBound reports whether the tree has ever bound an address.
func (s *Sockets) hasBound(address localAddress) bool {
	return s.names[address.socket] || s.ports[address.port]
}

// newSockets lets the tree dial the apps of its stack. That includes an app's own root, in which its probes and its
// init run as separate trees.
func newSockets(p *decision.Policy) (s Sockets) {
	for _, tag := range p.PeerTags {
		s.peers = append(s.peers, proc.Tag(tag))
	}
	return s
}
