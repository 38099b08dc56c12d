// Package proc reads what Linux tells about other processes: their parents and children, memory and sockets, and the
// scratch root that they belong to. On other systems the answers are empty.
//
// It imports no other package of this repository.
package proc

import (
	"crypto/rand"
	"encoding/binary"
	"net/netip"
)

// Tag marks a process as belonging to a scratch root, and to one process tree of that root. It is stored in
// RLIMIT_LOCKS, which Linux has ignored since 2.4. A daemon may clear its environment, close its descriptors and leave
// its session, but it keeps its limits.
type Tag uint64

// A tag is a marker bit, 40 random bits for the root, and the process id of the tree's supervisor or 0.
const (
	tagMark  = 1 << 62
	treeBits = 22 // enough for the largest process id
	treeMask = 1<<treeBits - 1
)

// NewTag makes the tag of a new root.
func NewTag() Tag {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return Tag(binary.LittleEndian.Uint64(random[:])&(tagMark-1)&^treeMask | tagMark)
}

// Valid reports whether t was made by NewTag.
func (t Tag) Valid() bool { return t>>62 == 1 }

// Tree returns the tag of the process tree that a supervisor runs in t's root.
func (t Tag) Tree(supervisor int) Tag { return t&^treeMask | Tag(supervisor)&treeMask }

// Sibling returns the tag of another root, which is derived from t and the index n.
func (t Tag) Sibling(n int) Tag { return t ^ Tag(n+1)<<treeBits }

// covers reports whether other equals t or, if t is a root's tag, is the tag of a process tree in that root.
func (t Tag) covers(other Tag) bool {
	return t.Valid() && (other == t || t&treeMask == 0 && other&^treeMask == t)
}

// Socket is a TCP or UDP socket.
type Socket struct {
	// Peer is set if the socket is connected.
	Addr, Peer netip.AddrPort
	Inode      uint64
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
