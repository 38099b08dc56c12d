package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
)

// announcePendingAfter is how long a dial may wait for its own listener before the user is told. A test that waits
// for someone else's server would otherwise hang in silence.
const announcePendingAfter = 3 * time.Second

// pendingDials holds the dials to local addresses at which nobody listened. A test may be waiting for its own
// server, so they become violations only if the tree ends without having bound the address.
type pendingDials struct {
	byAddress map[localAddress]*ledger
}

// A localAddress is a port on any loopback address, or the name of a Unix socket.
type localAddress struct {
	port
	socket string
}

type port struct {
	number   uint16
	datagram bool
}

func localAddressOf(a guard.NetAccess) localAddress {
	if a.Socket != "" {
		return localAddress{socket: a.Socket}
	}
	return localAddress{port: port{a.Addr.Port(), a.Datagram}}
}

// addPending records a dial. If too many addresses are pending already, it returns false.
func (c *Call) addPending(a guard.NetAccess, tried guard.Violation) bool {
	address := localAddressOf(a)
	l := c.pending.byAddress[address]
	if l == nil {
		if len(c.pending.byAddress) >= violation.Limit {
			return false
		}
		l = new(ledger)
		c.pending.byAddress[address] = l
		t := c.Tree
		time.AfterFunc(announcePendingAfter, func() { t.AnnouncePending(a) })
	}
	l.add(tried, c.Caller.Fill)
	return true
}

// AnnouncePending warns of the dials to an address, unless the tree has bound it by now.
func (t *Tree) AnnouncePending(a guard.NetAccess) {
	address := localAddressOf(a)
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.pending.byAddress[address]; l != nil && !t.ended && !t.Sockets.hasBound(address) {
		v := l.violations.List()[0]
		v.Pending = true
		t.onViolation(v)
	}
}

// End says that the tree is gone, which turns the dials that are still pending into violations.
func (t *Tree) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	var dials []guard.Violation
	for address, l := range t.pending.byAddress {
		if !t.Sockets.hasBound(address) {
			dials = append(dials, l.violations.List()...)
			t.ledger.violations.Merge(nil, l.violations.Omitted())
		}
	}
	slices.SortStableFunc(dials, func(a, b guard.Violation) int { return cmp.Compare(a.Target, b.Target) })
	t.ledger.violations.Merge(dials, 0)
}
