//go:build !linux

package judge

import (
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Sockets remembers the addresses that the tree has bound. It knows only those that were noted, and not whether they
// are still open.
type Sockets struct {
	bound map[localAddress]bool
	// reachedPeer is never set, because these systems cannot tell whose socket an address leads to.
	reachedPeer bool
}

func newSockets(*decision.Policy) Sockets { return Sockets{bound: map[localAddress]bool{}} }

// Note records a socket that the tree has bound.
func (s *Sockets) Note(_ uint64, a decision.NetAccess) {
	if a.Op == guard.Bind {
		s.bound[localAddressOf(a)] = true
	}
}

// Holder says who listens at an address. It cannot tell a stranger's port from one that nobody holds. A dial to either
// is refused, and counts unless the tree binds the port.
func (s *Sockets) Holder(a decision.NetAccess) decision.Holder {
	switch {
	case s.hasBound(localAddressOf(a)):
		return decision.Tree
	case a.Socket != "" && fspath.Exists(a.Socket):
		return decision.Stranger
	}
	return decision.Nobody
}

func (s *Sockets) hasBound(address localAddress) bool { return s.bound[address] }
