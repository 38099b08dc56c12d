package seccomp

import (
	"cmp"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/violation"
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

func localAddressOf(a guard.NetAccess) localAddress {
	if a.Socket != "" {
		return localAddress{socket: a.Socket}
	}
	return localAddress{port: port{a.Addr.Port(), a.Datagram}}
}

// addPending records a dial. If too many addresses are pending already, it returns false.
func (c *call) addPending(a guard.NetAccess, tried guard.Violation) bool {
	address := localAddressOf(a)
	l := c.pending.byAddress[address]
	if l == nil {
		if len(c.pending.byAddress) >= violation.Limit {
			return false
		}
		l = new(ledger)
		c.pending.byAddress[address] = l
		m := c.monitor
		time.AfterFunc(announcePendingAfter, func() { m.announcePending(address) })
	}
	l.add(tried, func(v *guard.Violation) { c.blame.Fill(c.tid, v) })
	return true
}

func (m *monitor) announcePending(address localAddress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.pending.byAddress[address]; l != nil && !m.ended && !m.sockets.hasBound(address) {
		v := l.violations.List()[0]
		v.Pending = true
		m.OnViolation(v)
	}
}

// End implements [backend.Recorder].
func (m *monitor) End() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended = true
	var dials []guard.Violation
	for address, l := range m.pending.byAddress {
		if !m.sockets.hasBound(address) {
			dials = append(dials, l.violations.List()...)
			m.ledger.violations.Merge(nil, l.violations.Omitted())
		}
	}
	slices.SortStableFunc(dials, func(a, b guard.Violation) int { return cmp.Compare(a.Target, b.Target) })
	m.ledger.violations.Merge(dials, 0)
}
