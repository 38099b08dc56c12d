package hook

import (
	"cmp"
	"errors"
	"net/netip"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

func (c *call) socket(op string) (syscall.Errno, error) {
	q := c.question
	a, route, err := c.socketAddress(op == "connect")
	if err != nil {
		return 0, err
	}
	c.Lock()
	fd, s := q.number("fd"), judge.Socket{Multipath: q.Get("network") == "mptcp", Holder: c.holder}
	switch op {
	case "bound":
		a.Op = guard.Bind
		c.Sockets.Note(socketID(c.pid, fd), a)
		return 0, nil
	case "listen":
		return c.listen(a, s), nil
	case "bind":
		return c.bind(a, route, s), nil
	}
	if judge.InClosedDescriptor(c.pid, route.Path) {
		return syscall.ENOENT, nil
	}
	a.Op = guard.Connect
	if !q.isSet("send") {
		s.Sorting = func() bool { return c.InGoFunction("net.srcAddrs") }
	}
	return c.Net(a, s), nil
}

// socketAddress reads network and address. The route is set for the path of a Unix socket.
func (c *call) socketAddress(follow bool) (a guard.NetAccess, route fspath.Route, err error) {
	switch network, address := c.question.Get("network"), c.question.Get("address"); {
	case network == "unix" && strings.HasPrefix(address, "@"):
		a.Socket = address
	case network == "unix" && filepath.IsAbs(address):
		route = judge.Walk(c.pid, address, follow)
		a.Socket = route.Path
	case slices.Contains([]string{"tcp", "mptcp", "udp", "ip"}, network):
		a.Addr, err = netip.ParseAddrPort(address)
		a.Addr = netip.AddrPortFrom(a.Addr.Addr().WithZone(""), a.Addr.Port())
		a.Datagram = !strings.HasSuffix(network, "tcp")
	default:
		err = errors.New("the network is unknown, or a path is not absolute")
	}
	return a, route, err
}

func (c *call) bind(a guard.NetAccess, route fspath.Route, s judge.Socket) (refusal syscall.Errno) {
	a.Op = guard.Bind
	c.requested[c.question.number("fd")] = a.Addr
	if route.Path != "" {
		if refusal = c.SocketFile(route); refusal == syscall.EADDRINUSE {
			return refusal
		}
	}
	// On Windows every dial begins with such a bind.
	if runtime.GOOS != "windows" || a.Datagram || a.Addr.Port() != 0 || !a.Addr.Addr().IsUnspecified() {
		refusal = cmp.Or(refusal, c.Net(a, s))
	}
	if refusal == 0 && c.question.isSet("listen") {
		return c.listen(a, s)
	}
	return refusal
}

func (c *call) listen(a guard.NetAccess, s judge.Socket) syscall.Errno {
	if a.Socket != "" {
		return 0 // its bind has been judged
	}
	// A rule cannot name the port that the system has chosen.
	if requested := c.requested[c.question.number("fd")]; requested.Addr() == a.Addr.Addr() {
		a.Addr = requested
	}
	a.Op, a.Listen = guard.Bind, true
	return c.Net(a, s)
}

// holder takes a port that the tree has had, and that nobody else holds, for the tree's. The system refuses a dial
// if it is closed, and a sandbox around this one may hide the sockets that are open.
func (c *call) holder(a guard.NetAccess) guard.Holder {
	if holder := c.listener(a); holder != guard.Closed {
		return holder
	}
	return guard.Tree
}
