// Package proc finds out about other processes: their family, their sockets,
// and which root they belong to. Only Linux can tell; elsewhere the answers are empty.
package proc

import (
	"crypto/rand"
	"encoding/binary"
	"net/netip"
)

// Tag proves that a process belongs to a root, and to one tree of that root.
// It is kept in RLIMIT_LOCKS, which Linux has ignored since 2.4: unlike a
// variable, a descriptor or a session, a limit survives every way of becoming a daemon.
type Tag uint64

const (
	tagMark  = 1 << 62
	treeBits = 22 // the largest process id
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

// Tree is the tag of the tree that a supervisor runs in t's root.
func (t Tag) Tree(supervisor int) Tag { return t&^treeMask | Tag(supervisor)&treeMask }

// covers reports whether other is the tree t, or any tree of the root t.
func (t Tag) covers(other Tag) bool {
	return t.Valid() && (other == t || t&treeMask == 0 && other&^treeMask == t)
}

// Socket is a listening TCP socket, or a bound UDP one.
type Socket struct {
	Addr  netip.AddrPort
	Inode uint64
}

// Receives reports whether what is sent to a loopback address could reach the socket.
func (s Socket) Receives(to netip.AddrPort) bool {
	own, ip := s.Addr.Addr().Unmap(), to.Addr().Unmap()
	switch ip { // the kernel takes these for loopback
	case netip.IPv4Unspecified():
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	}
	return s.Addr.Port() == to.Port() && (own == ip || own.IsUnspecified() && (own.Is6() || ip.Is4()))
}
