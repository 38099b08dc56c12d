package seccomp

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/blame"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// socket identifies the descriptor in the first argument.
func (c *call) socket() (inode uint64, protocol string, refusal unix.Errno) {
	inode, err := proc.SocketInode(c.tid, c.int(0))
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, "", unix.EBADF
	case err != nil:
		return 0, "", c.unreadable(err)
	case inode == 0:
		return 0, "", unix.ENOTSOCK
	}
	var name [32]byte
	n, _ := unix.Getxattr(proc.Path(c.tid, "fd/"+strconv.Itoa(c.int(0))), "system.sockprotoname", name[:])
	return inode, string(name[:max(n, 0)]), 0
}

func isTCP(protocol string) bool { return strings.Contains(protocol, "TCP") }

// sends handles a call that sends to an address.
func sends(judge func(*call) unix.Errno) handler {
	return handler{judge: judge, canBlock: onBlockingDescriptor}
}

func connect(c *call) unix.Errno {
	var family [2]byte
	if c.mem.Read(c.args[1], family[:]) == nil && native.Uint16(family[:]) == familyNone {
		return 0 // disconnects
	}
	return c.judgeAddress(guard.Connect, c.args[1], c.args[2], true)
}

func bind(c *call) unix.Errno { return c.judgeAddress(guard.Bind, c.args[1], c.args[2], false) }

func sendTo(c *call) unix.Errno { return c.destination(c.args[4], c.args[5], c.int(3)) }

// destination judges the address to which a message is sent. A stream makes no use of it, unless the flags ask TCP to
// connect first.
func (c *call) destination(pointer, size uint64, flags int) unix.Errno {
	if uint32(size) == 0 {
		return 0
	}
	_, protocol, refusal := c.socket()
	if refusal != 0 || isTCP(protocol) && flags&unix.MSG_FASTOPEN == 0 || strings.HasPrefix(protocol, "UNIX-STREAM") {
		return refusal
	}
	return c.judgeAddress(guard.Connect, pointer, size, false)
}

// messages judges the destinations of sendmsg and sendmmsg.
func (c *call) messages(count uint32, flags int) unix.Errno {
	const stride, most = 64, 1024 // struct mmsghdr, UIO_MAXIOV
	for i := range uint64(min(count, most)) {
		var head [12]byte
		if err := c.mem.Read(c.args[1]+i*stride, head[:]); err != nil {
			return c.unreadable(err)
		}
		name, size := native.Uint64(head[:]), uint64(native.Uint32(head[8:]))
		if name == 0 || size == 0 {
			continue
		}
		if refusal := c.destination(name, size, flags); refusal != 0 {
			return refusal
		}
	}
	return 0
}

func (c *call) judgeAddress(op guard.Op, pointer, size uint64, connecting bool) unix.Errno {
	raw := make([]byte, min(uint32(size), 128))
	if err := c.mem.Read(pointer, raw); err != nil {
		return c.unreadable(err)
	}
	to, ok := parseSockaddr(raw)
	switch {
	case !ok:
		return 0 // the kernel knows which error that is
	case to.family == familyNetlink, to.family == familyCrypto, to.family == familyNone && !to.addr.IsValid():
		return 0
	case !to.addr.IsValid() && to.socket == "":
		return c.unjudged("socket-family-" + strconv.Itoa(int(to.family)))
	}
	inode, protocol, refusal := c.socket()
	if refusal != 0 {
		return refusal
	}
	a := guard.NetAccess{Op: op, Addr: to.addr, Socket: to.socket, Datagram: !isTCP(protocol) && to.socket == ""}
	if to.socket != "" && !to.abstract {
		route, err := c.resolve(unix.AT_FDCWD, to.socket, op == guard.Connect)
		if err != nil {
			return c.unreadable(err)
		}
		viaDescriptor := strings.HasPrefix(route.Path, proc.Path(proc.Leader(c.tid), "fd/"))
		if op == guard.Connect && viaDescriptor && !fspath.Exists(route.Path) {
			return unix.ENOENT // programs shorten a long path this way, and that descriptor has been closed
		}
		a.Socket = route.Path
		if op == guard.Bind {
			// The file is judged as well as the socket, so that one report gives all that the call needs.
			fails := func() unix.Errno { return wouldFail(route.Path, create) }
			refusal = c.file(place{Route: route}, create, false, fails)
			if refusal == unix.EEXIST || refusal == 0 && fails() == unix.EEXIST {
				return unix.EADDRINUSE // and the socket that is there does not become the tree's
			}
		}
	}
	if errno := c.net(a, protocol, connecting, pointer); refusal == 0 {
		refusal = errno
	}
	// A datagram socket gets a port by sending, and may be answered there.
	if refusal == 0 && (op == guard.Bind || a.Datagram || to.socket != "") {
		c.sockets.note(inode, a)
	}
	return refusal
}

func (c *call) net(a guard.NetAccess, protocol string, connecting bool, pointer uint64) unix.Errno {
	if len(c.policy.LeasedTests) > 0 {
		a.Test = c.blame.RunnerTest(c.tid).Test
	}
	if a.Op == guard.Bind && !a.Listen && a.Addr.Port() != 0 && c.policy.Test {
		a.Holder = c.holder(a)
	}
	if a.Op == guard.Bind && a.Datagram {
		a.Program = filepath.Base(c.executable())
	}
	a.Sorting = connecting && a.Datagram && a.Addr.Port() == 0 && a.Addr.Addr().Unmap().IsLoopback()
	v := c.policy.Net(a)
	// Also after a quiet refusal: `ignore` may match the address, but does not apply to the tree's own listener.
	if (v.Errno != 0 || v.Reason != "") && a.Op == guard.Connect {
		a.Holder = c.holder(a)
		a.Sorting = connecting && a.Datagram && c.sorting(a.Addr, pointer)
		a.Local = a.Socket == "" && (a.Holder == guard.Tree || a.Holder == guard.Closed) && isLocal(a.Addr.Addr())
		a.SendsNothing, a.Program = connecting, filepath.Base(c.executable())
		v = c.policy.Net(a)
	}
	tried := guard.Violation{Op: a.Op, Target: a.Target()}
	if v.Pending && c.addPending(a, described(tried, v)) {
		return v.Errno
	}
	if v.Reason != "" && !v.Noted && a.Op == guard.Bind {
		// This is the violation to mend. The dials that waited for this listener would only add noise.
		delete(c.pending.byAddress, localAddressOf(a))
		if c.fallsBack(a, protocol) {
			return v.Errno
		}
	}
	return c.conclude(v, tried)
}

// holder finds out who listens at an address, as the caller sees it.
func (c *call) holder(a guard.NetAccess) guard.Holder {
	ip := a.Addr.Addr().Unmap()
	if (strings.HasPrefix(a.Socket, "@") || ip.IsLoopback() || ip.IsUnspecified()) && c.inOwnNetwork() {
		return guard.Tree
	}
	return c.sockets.holder(a)
}

// inOwnNetwork reports whether the caller is in a network namespace that the tree has made. Nobody else is in it.
func (c *call) inOwnNetwork() bool {
	theirs, _ := os.Readlink(proc.Path(c.tid, "ns/net"))
	ours, _ := os.Readlink("/proc/thread-self/ns/net")
	return theirs != "" && ours != "" && theirs != ours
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
func (c *call) fallsBack(a guard.NetAccess, protocol string) bool {
	if !isTCP(protocol) || !c.mayReadStack() {
		return false
	}
	if a.Addr.Addr() == netip.IPv6Loopback() && !c.ledger.violations.Empty() &&
		c.blame.InGoFunction(c.tid, "net/http/httptest.newLocalListener") {
		return true
	}
	try := attempt{c.blame.Site(c.tid), a.Addr}
	if strings.HasPrefix(protocol, "MPTCP") {
		c.multipath[try]++
		return false
	}
	if c.multipath[try] == 0 {
		return false
	}
	c.multipath[try]--
	return true
}

// sorting recognises the UDP connect by which a resolver ranks the addresses of a name.
func (c *call) sorting(to netip.AddrPort, pointer uint64) bool {
	// glibc passes the address that follows a struct addrinfo made for TCP.
	var info [48]byte
	if c.mem.Read(pointer-uint64(len(info)), info[:]) == nil &&
		native.Uint64(info[24:]) == pointer && native.Uint32(info[8:]) == unix.SOCK_STREAM {
		return true
	}
	const muslPort, goPort = 65535, 53
	if to.Port() != goPort {
		return to.Port() == muslPort
	}
	return c.blame.InGoFunction(c.tid, "net.srcAddrs")
}

func listen(c *call) unix.Errno {
	inode, protocol, refusal := c.socket()
	if refusal != 0 || strings.HasPrefix(protocol, "UNIX") {
		return refusal
	}
	a := guard.NetAccess{Op: guard.Bind, Listen: true, Addr: c.sockets.boundTo(inode)}
	if refusal = c.net(a, protocol, false, 0); refusal == 0 {
		c.sockets.note(inode, a)
		if !c.policy.Test {
			c.sockets.learnPort(inode, c.portOfSocket)
		}
	}
	return refusal
}

// socketName is trapped because a test that asks for its port may dial it after closing.
func socketName(c *call) unix.Errno {
	if inode, _ := proc.SocketInode(c.tid, c.int(0)); inode != 0 {
		c.sockets.learnPort(inode, c.portOfSocket)
	}
	return 0
}

// copyOfSocket opens the socket in the first argument. That needs Linux 5.6, and Docker forbids it.
func (c *call) copyOfSocket() (int, error) {
	process, err := unix.PidfdOpen(proc.Leader(c.tid), 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, c.int(0), 0)
}

// waitsForPeer is the canBlock of connect. A signal that came while the call was judged interrupts even a TCP connect
// that is over at once, as on loopback. Restarted, it gives its result.
func waitsForPeer(c *call) bool {
	if !onBlockingDescriptor(c) {
		return false
	}
	fd, err := c.copyOfSocket()
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	const synSent = 2
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err != nil || info.State == synSent
}

func (c *call) portOfSocket() (port int, ok bool) {
	fd, err := c.copyOfSocket()
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	switch name, _ := unix.Getsockname(fd); name := name.(type) {
	case *unix.SockaddrInet4:
		return name.Port, true
	case *unix.SockaddrInet6:
		return name.Port, true
	}
	return 0, false
}
