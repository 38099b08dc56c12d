package judge

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Socket is what a back end knows, or can find out, about the socket of a call.
type Socket struct {
	// Multipath is set for Multipath TCP.
	Multipath bool
	// Holder finds out who listens at the address.
	Holder func(decision.NetAccess) decision.Holder
	// Sorting is set only for a connect. It reports whether a resolver makes it to rank the addresses of a name.
	Sorting func() bool
}

// Net judges a bind, listen, connect or send.
func (c *Call) Net(a decision.NetAccess, s Socket) syscall.Errno {
	c.Lock()
	if len(c.policy.LeasedTests) > 0 {
		a.Test = c.Caller.Site().Test
	}
	if a.Op == guard.Bind && !a.Listen && a.Addr.Port() != 0 && c.policy.Test {
		a.Holder = s.Holder(a)
	}
	if a.Op == guard.Bind && a.Datagram {
		a.Program = c.Caller.Executable()
	}
	maySort := s.Sorting != nil && a.Datagram
	a.Sorting = maySort && a.Addr.Port() == 0 && a.Addr.Addr().Unmap().IsLoopback()
	v := c.policy.Net(a)
	// Also after a quiet refusal: `ignore` may match the address, but does not apply to the tree's own listener.
	if (v.Errno != 0 || v.Reason != "") && a.Op == guard.Connect {
		a.Holder = s.Holder(a)
		a.Sorting = maySort && s.Sorting()
		a.Local = a.Socket == "" && (a.Holder == decision.Tree || a.Holder == decision.Closed) && isLocal(a.Addr.Addr())
		a.SendsNothing, a.Program = s.Sorting != nil, c.Caller.Executable()
		v = c.policy.Net(a)
	}
	tried := guard.Violation{Op: a.Op, Target: a.Target()}
	if v.Pending && c.addPending(a, described(tried, v)) {
		return v.Errno
	}
	if v.Reason != "" && !v.Noted && a.Op == guard.Bind {
		// This is the violation that the user must fix. The dials that waited for this listener would only add noise.
		delete(c.pending.byAddress, localAddressOf(a))
		if c.fallsBack(a, s.Multipath) {
			return v.Errno
		}
	}
	return c.Conclude(v, tried)
}

// SocketFile judges the file that a bind creates. The caller should judge the socket too, so that one report lists all
// that the call needs. It must not do so after EADDRINUSE, because the existing socket would then count as the tree's.
func (c *Call) SocketFile(route fspath.Route) syscall.Errno {
	refusal := c.Files(false, File{Route: route, Use: Create})
	if refusal == syscall.EEXIST || refusal == 0 && WouldFail(route.Path, Create) == syscall.EEXIST {
		return syscall.EADDRINUSE
	}
	return refusal
}

// isLocal reports whether an address belongs to one of this machine's interfaces.
func isLocal(ip netip.Addr) bool {
	if ip = ip.Unmap(); ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		prefix, err := netip.ParsePrefix(address.String())
		return err == nil && prefix.Addr().Unmap() == ip
	})
}

// An attempt is a line of a test together with the address on which it tried to listen.
type attempt struct {
	blame.Site
	addr netip.AddrPort
}

// fallsBack reports whether a bind repeats one whose refusal has already been counted. Go goes on from Multipath TCP to
// TCP, and httptest from IPv4 to IPv6.
func (c *Call) fallsBack(a decision.NetAccess, multipath bool) bool {
	if a.Datagram || a.Socket != "" || !c.mayReadStack() {
		return false
	}
	if a.Addr.Addr() == netip.IPv6Loopback() && !c.ledger.violations.Empty() &&
		c.Caller.InGoFunction("net/http/httptest.newLocalListener") {
		return true
	}
	try := attempt{c.Caller.Site(), a.Addr}
	if multipath {
		c.multipath[try]++
		return false
	}
	if c.multipath[try] == 0 {
		return false
	}
	c.multipath[try]--
	return true
}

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

func localAddressOf(a decision.NetAccess) localAddress {
	if a.Socket != "" {
		return localAddress{socket: a.Socket}
	}
	return localAddress{port: port{a.Addr.Port(), a.Datagram}}
}

// addPending records a dial. If too many addresses are pending already, it returns false.
func (c *Call) addPending(a decision.NetAccess, tried guard.Violation) bool {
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
func (t *Tree) AnnouncePending(a decision.NetAccess) {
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
