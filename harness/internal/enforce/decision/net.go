package decision

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/syspaths"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Holder says who listens at an address.
type Holder int

// The holders.
const (
	// Nobody means that no process listens there, and that the tree never did.
	Nobody Holder = iota
	// Tree means that the guarded tree itself listens there.
	Tree
	// Closed means that no process listens there now, but the tree did earlier.
	Closed
	// Stranger means that a process outside the tree listens there.
	Stranger
)

// NetAccess holds the facts of a bind, listen, connect or send.
type NetAccess struct {
	// Op is Bind or Connect.
	Op Op
	// Addr is set for an IP socket. Socket is set for a Unix socket, and is a path or @name.
	Addr   netip.AddrPort
	Socket string
	// Datagram is set for anything but TCP.
	Datagram bool
	// Listen is set when a bound socket starts to listen.
	Listen bool
	// Test is the running test of another runner, if it is known.
	Test string

	// Holder says who listens at the address. Sorting is set for a UDP connect that a resolver makes, without sending
	// anything, to rank the addresses of a name. Both fields can only excuse a violation, so a caller may leave them
	// out until the verdict is a violation.
	Holder  Holder
	Sorting bool
	// Local is set if Addr belongs to one of this machine's interfaces.
	Local bool
	// SendsNothing is set for a connect, as opposed to a send. Program is the path of the caller's executable.
	SendsNothing bool
	Program      string
}

// Target spells the address as a rule would.
func (a NetAccess) Target() string {
	if a.Socket != "" {
		return a.Socket
	}
	return netip.AddrPortFrom(a.Addr.Addr().Unmap(), a.Addr.Port()).String()
}

// Net judges access to a socket. Binding a path is also a Write, which File judges.
func (p *Policy) Net(a NetAccess) Verdict {
	return p.decide(func(standard bool) Verdict { return p.net(a, standard) })
}

func (p *Policy) net(a NetAccess, standard bool) Verdict {
	granted, ignored, judge := p.Grant.Connect, p.Ignore.Connect, p.connect
	if a.Op == Bind {
		granted, ignored, judge = p.Grant.Bind, p.Ignore.Bind, p.bind
	}
	v := Verdict{External: true}
	if !matchAddress(granted, a) {
		v = judge(a, standard)
	}
	if v.Reason != "" {
		if refusal, isProbe := p.excuseNet(a, standard); isProbe {
			return refusal
		}
	}
	switch {
	case v.Reason != "" && matchAddress(ignored, a):
		return ignore(v.Errno)
	case v.Errno == 0 && p.Test && a.Op == Bind && a.Holder == Stranger && !slices.Contains(granted, a.Target()):
		// With SO_REUSEPORT the bind could work, and take a share of the other server's clients.
		return quiet(syscall.EADDRINUSE)
	case v.Errno == 0 && a.Op == Connect && p.leadsToPeer(a):
		v.Peer, v.External = true, false
	}
	return v
}

// Redirect returns the leased port that an access really uses, if it names a fixed port of the stack. That applies to
// every TCP bind, and to a TCP connect to this machine's loopback addresses.
func (p *Policy) Redirect(a NetAccess) (leased uint16, fixed bool) {
	port, fixed := p.Redirects[int(a.Addr.Port())]
	ip := a.Addr.Addr().Unmap()
	return uint16(port), fixed && !a.Datagram && (a.Op == Bind || ip.IsLoopback() || ip.IsUnspecified())
}

// Leases reports whether a port is leased to this tree's app.
func (p *Policy) Leases(port uint16) bool { return slices.Contains(p.Ports, int(port)) }

// leadsToPeer reports whether an address is a port, or a socket in the root, of another app of the stack.
func (p *Policy) leadsToPeer(a NetAccess) bool {
	if a.Socket != "" {
		return fspath.WithinAny(a.Socket, p.PeerRoots)
	}
	ip := a.Addr.Addr().Unmap()
	return (ip.IsLoopback() || ip.IsUnspecified()) && slices.Contains(p.Peers, int(a.Addr.Port()))
}

func (p *Policy) bind(a NetAccess, standard bool) Verdict {
	if standard {
		return Verdict{}
	}
	ip, port := a.Addr.Addr(), int(a.Addr.Port())
	if !p.Test {
		if a.Socket != "" || port == 0 || slices.Contains(p.Ports, port) {
			return Verdict{}
		}
		return violation("port that is not leased")
	}
	// Nobody can reach a TCP socket until it listens, and programs bind one only to test an address.
	bindOnly := a.Socket == "" && !a.Datagram && !a.Listen
	switch {
	case bindOnly && port == 0 && ip.Is6() && ip.Unmap().IsLoopback():
		return Verdict{} // how Go and urllib3 find out whether IPv6 works
	case a.Socket == "" && !ip.Unmap().IsLoopback() &&
		(!bindOnly || !p.leased(a) || !ip.Unmap().IsUnspecified()):
		return violation("not a loopback address")
	case !p.leased(a):
		return violation(ReasonNoLease)
	}
	return Verdict{}
}

func (p *Policy) connect(a NetAccess, standard bool) Verdict {
	if a.Socket != "" {
		switch {
		case syspaths.NameService(a.Socket), p.excusesHarmless(standard) && syspaths.SystemLog(a.Socket):
			return quiet(syscall.ENOENT)
		case fspath.WithinAny(a.Socket, p.Own), fspath.WithinAny(a.Socket, p.PeerRoots):
			a.Holder = Tree
		case a.Holder == Stranger && fspath.Within(a.Socket, p.ScratchHome):
			a.Holder = Tree // nobody else can reach the scratch home, so the tree has moved its own socket there
		}
		return p.connectLocal(a, standard)
	}
	ip, port := a.Addr.Addr().Unmap(), int(a.Addr.Port())
	local := ip.IsLoopback() || ip.IsUnspecified() || p.Test && a.Local && (a.Holder == Tree || a.Holder == Closed)
	switch {
	case local && a.Sorting && a.Holder != Stranger:
		return Verdict{} // a resolver asks whether there is a route, and nothing can reach anyone
	case local && (port == 0 || port == 1 || port == 9):
		return quiet(syscall.ECONNREFUSED)
	case local && (slices.Contains(p.Ports, port) || slices.Contains(p.Peers, port)):
		return Verdict{}
	case a.Sorting:
		return quiet(syscall.ENETUNREACH) // musl fails the whole lookup for most other errors
	case local && a.Holder != Tree && p.otherLocalhostGranted(a):
		return quiet(syscall.ECONNREFUSED)
	case port == 53 && (!local || a.Holder != Tree):
		return violation(ReasonDNS)
	case !local:
		return violation("remote address")
	}
	return p.connectLocal(a, standard)
}

func (p *Policy) connectLocal(a NetAccess, standard bool) Verdict {
	switch {
	case a.Holder == Stranger:
		return violation("socket that someone else opened")
	case a.Holder == Nobody:
		return p.nobodyListens(a, standard)
	case p.Test && !standard && !p.leased(a):
		return violation(ReasonNoLease)
	case a.Holder == Closed && !a.Datagram:
		return quiet(syscall.ECONNREFUSED)
	}
	return Verdict{}
}

// nobodyListens refuses a connect to a local address. A test may be waiting for its own server to come up, so it gets
// the usual error. The violation is pending, and is dropped if the tree binds the address later.
func (p *Policy) nobodyListens(a NetAccess, standard bool) Verdict {
	v := violation("address that this run did not open")
	isPath := a.Socket != "" && a.Socket[0] != '@'
	mayBind := !isPath || p.covers(p.Grant.Write, a.Socket) || p.covers(p.Wider.Checkouts, a.Socket) ||
		standard && p.covers(p.Wider.Temporary, a.Socket)
	if !p.Test || !mayBind {
		return v
	}
	v.Pending, v.Errno = true, syscall.ECONNREFUSED
	if isPath {
		v.Errno = syscall.ENOENT
	} else if standard && a.Datagram {
		v.Errno = 0 // UDP never reports that at once, so a client that starts before its server would not try again
	}
	return v
}

// otherLocalhostGranted reports whether the same port is allowed on the other address of localhost.
// A client tries both, so this try is refused but is no violation.
func (p *Policy) otherLocalhostGranted(a NetAccess) bool {
	v4, v6 := netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()
	switch a.Addr.Addr().Unmap() {
	case v4:
		a.Addr = netip.AddrPortFrom(v6, a.Addr.Port())
	case v6:
		a.Addr = netip.AddrPortFrom(v4, a.Addr.Port())
	}
	return matchAddress(p.Grant.Connect, a)
}

func (p *Policy) leased(a NetAccess) bool {
	return p.Lease || slices.ContainsFunc(p.LeasedTests, func(lease string) bool {
		rest, ok := strings.CutPrefix(a.Test, lease)
		return ok && (rest == "" || rest[0] == '/' || rest[0] == '[' || strings.HasPrefix(rest, "::"))
	})
}

// AnyHost is the host of an `ignore` rule for one port at every address, such as *:53.
const AnyHost = "*"

func matchAddress(rules []string, a NetAccess) bool {
	return slices.ContainsFunc(rules, func(text string) bool {
		if a.Socket != "" {
			return text == a.Socket || text != "" && text[0] == '/' && fspath.CoveredByAny(a.Socket, []string{text})
		}
		if port, ok := strings.CutPrefix(text, AnyHost+":"); ok {
			return port == strconv.Itoa(int(a.Addr.Port()))
		}
		rule, err := parseAddress(text)
		ip := a.Addr.Addr().Unmap()
		return err == nil && rule.low <= a.Addr.Port() && a.Addr.Port() <= rule.high &&
			(rule.ip == ip || !rule.ip.IsValid() && ip.IsLoopback())
	})
}

// address is a HOST:PORT rule. The zero ip stands for localhost.
type address struct {
	ip        netip.Addr
	low, high uint16
}

// CheckAddress reports what is wrong with a HOST:PORT rule.
func CheckAddress(rule string) error {
	_, err := parseAddress(rule)
	return err
}

func parseAddress(text string) (address, error) {
	var rule address
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 {
		return rule, fmt.Errorf("%q is not HOST:PORT, the path of a socket, or @NAME", text)
	}
	host, port := text[:colon], text[colon+1:]
	if port == "*" {
		port = "0-65535"
	}
	first, last, isRange := strings.Cut(port, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 16)
	high, highErr := strconv.ParseUint(last, 10, 16)
	if lowErr != nil || highErr != nil || low > high {
		return rule, fmt.Errorf("%q: the port must be a number up to 65535, a range such as 8000-8999, or *", text)
	}
	rule.low, rule.high = uint16(low), uint16(high)
	if host == "localhost" {
		return rule, nil
	}
	parsed, err := netip.ParseAddrPort(host + ":0")
	if err != nil {
		return rule, fmt.Errorf("%q: the host must be localhost or an IP address, with IPv6 in brackets; "+
			"the guard sees addresses, not names", text)
	}
	rule.ip = parsed.Addr().Unmap().WithZone("")
	return rule, nil
}
