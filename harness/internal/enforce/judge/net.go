package judge

import (
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Socket is what a back end knows, or can find out, about the socket of a call.
type Socket struct {
	// Multipath is set for Multipath TCP.
	Multipath bool
	// Holder finds out who listens at the address.
	Holder func(guard.NetAccess) guard.Holder
	// Sorting is set only for a connect. It reports whether a resolver makes it to rank the addresses of a name.
	Sorting func() bool
}

// Net judges a bind, listen, connect or send.
func (c *Call) Net(a guard.NetAccess, s Socket) syscall.Errno {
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
		a.Local = a.Socket == "" && (a.Holder == guard.Tree || a.Holder == guard.Closed) && isLocal(a.Addr.Addr())
		a.SendsNothing, a.Program = s.Sorting != nil, c.Caller.Executable()
		v = c.policy.Net(a)
	}
	tried := guard.Violation{Op: a.Op, Target: a.Target()}
	if v.Pending && c.addPending(a, described(tried, v)) {
		return v.Errno
	}
	if v.Reason != "" && !v.Noted && a.Op == guard.Bind {
		// This is the violation to mend. The dials that waited for this listener would only add noise.
		delete(c.pending.byAddress, localAddressOf(a))
		if c.fallsBack(a, s.Multipath) {
			return v.Errno
		}
	}
	return c.Conclude(v, tried)
}

// SocketFile judges the file that a bind makes. Judge the socket too, so that one report gives all that the call needs,
// unless the answer is EADDRINUSE: the socket that is there must not become the tree's.
func (c *Call) SocketFile(route fspath.Route) syscall.Errno {
	refusal := c.Files(false, File{route, Create})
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

// attempt is a line of a test that asked for an address.
type attempt struct {
	blame.Site
	addr netip.AddrPort
}

// fallsBack recognises another try at a listener whose refusal has been counted:
// Go goes on from Multipath TCP to TCP, and httptest from IPv4 to IPv6.
func (c *Call) fallsBack(a guard.NetAccess, multipath bool) bool {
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
