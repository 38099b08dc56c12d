package seccomp

import (
	"fmt"
	"net/netip"
	"os"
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
	// unlearned counts the TCP ports that the tree has been told and the monitor could not find out.
	unlearned int
	// friends are the tags of the roots whose sockets the tree may dial, and friendly the sockets found there so far.
	friends  []proc.Tag
	friendly map[uint64]bool
}

type port struct {
	number   uint16
	datagram bool
}

type ownSocket struct {
	bound                      netip.AddrPort
	datagram, known, unlearned bool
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
func (s *sockets) learnPort(inode uint64, ask func() (int, bool)) {
	own := s.own[inode]
	if own == nil || own.known || !own.bound.IsValid() {
		return
	}
	learned := func(number uint16) {
		if own.unlearned {
			s.unlearned = max(0, s.unlearned-1)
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
	// Before Linux 6.5 no list has a TCP socket that is only bound.
	if !own.datagram && !own.unlearned {
		own.unlearned = true
		s.unlearned++
	}
}

// takeAsUnlearned takes a port that nobody holds for one of the unlearned, if the kernel can have chosen it.
func (s *sockets) takeAsUnlearned(p port) bool {
	if s.unlearned == 0 || p.datagram {
		return false
	}
	var low, high uint16
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &low, &high); err != nil || p.number < low || p.number > high {
		return false
	}
	s.unlearned--
	s.ports[p] = true
	return true
}

// ofFriend reports whether a process in one of the friends' roots holds one of the sockets.
func (s *sockets) ofFriend(inodes []uint64) bool {
	known := func(inode uint64) bool { return s.friendly[inode] }
	if len(s.friends) > 0 && !slices.ContainsFunc(inodes, known) {
		s.friendly = proc.TaggedSockets(s.friends)
	}
	return slices.ContainsFunc(inodes, known)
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
		if s.ofFriend(inodes) {
			return guard.Tree
		}
		return guard.Stranger
	case len(inodes) > 0:
		s.ports[port{a.Addr.Port(), a.Datagram}] = true
		return guard.Tree
	case had, a.Op == guard.Connect && a.Socket == "" && s.takeAsUnlearned(port{a.Addr.Port(), a.Datagram}):
		return guard.Closed
	}
	return guard.Nobody
}

// hasBound reports whether the tree has ever bound an address.
func (s *sockets) hasBound(address localAddress) bool {
	return s.names[address.socket] || s.ports[address.port]
}

// friendsOf lists an app's own root, in which its probes and its init run as other trees, and those of its stack.
func friendsOf(p *guard.Policy) (tags []proc.Tag) {
	for _, tag := range p.PeerTags {
		tags = append(tags, proc.Tag(tag))
	}
	return tags
}
