package seccomp

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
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

func connect(c *call) unix.Errno {
	var family [2]byte
	if c.mem.Read(c.args[1], family[:]) == nil && native.Uint16(family[:]) == familyNone {
		return 0 // disconnects
	}
	return c.judgeAddress(guard.Connect, c.args[1], c.args[2], true)
}

func bind(c *call) unix.Errno { return c.judgeAddress(guard.Bind, c.args[1], c.args[2], false) }

// sendsTo handles sendto.
func sendsTo() handler {
	return handler{
		filter:     allowIf(4, 0),
		judge:      func(c *call) unix.Errno { return c.destination(c.args[4], c.args[5], c.int(3)) },
		wouldBlock: sendWaits(3, func(c *call) (pointer, size uint64) { return c.args[4], c.args[5] }),
	}
}

// sendsMessages handles sendmsg and sendmmsg, with their flags in the given argument.
func sendsMessages(count func(*call) uint32, flags int) handler {
	return handler{
		judge: func(c *call) unix.Errno { return c.messages(count(c), c.int(flags)) },
		wouldBlock: sendWaits(flags, func(c *call) (pointer, size uint64) {
			pointer, size, _ = c.messageName(0) // a call that has sent its first message is not restarted
			return pointer, size
		}),
	}
}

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

// messages judges the destination addresses of sendmsg and sendmmsg.
func (c *call) messages(count uint32, flags int) unix.Errno {
	const most = 1024 // UIO_MAXIOV
	for i := range uint64(min(count, most)) {
		name, size, err := c.messageName(i)
		if err != nil {
			return c.unreadable(err)
		}
		if name == 0 || size == 0 {
			continue
		}
		if refusal := c.destination(name, size, flags); refusal != 0 {
			return refusal
		}
	}
	return 0
}

// messageName locates the destination address of a message.
func (c *call) messageName(index uint64) (pointer, size uint64, err error) {
	const stride = 64 // struct mmsghdr
	var head [12]byte
	err = c.mem.Read(c.args[1]+index*stride, head[:])
	return native.Uint64(head[:]), uint64(native.Uint32(head[8:])), err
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
	a := decision.NetAccess{Op: op, Addr: to.addr, Socket: to.socket, Datagram: !isTCP(protocol) && to.socket == ""}
	if leased, fixed := c.policy.Redirect(a); fixed && !judge.InOwnNetwork(c.tid) {
		return c.redirect(a, leased, raw, inode, connecting)
	}
	if to.socket != "" && !to.abstract {
		route, err := c.resolve(unix.AT_FDCWD, to.socket, op == guard.Connect)
		if err != nil {
			return c.unreadable(err)
		}
		if op == guard.Connect && judge.InClosedDescriptor(c.tid, route.Path) {
			return unix.ENOENT
		}
		a.Socket = route.Path
		if op == guard.Bind {
			if refusal = c.SocketFile(route); refusal == unix.EADDRINUSE {
				return refusal
			}
		}
	}
	if errno := c.net(a, protocol, connecting, pointer); refusal == 0 {
		refusal = errno
	}
	// A datagram socket gets a port by sending, and may be answered there.
	if refusal == 0 && (op == guard.Bind || a.Datagram || to.socket != "") {
		c.Sockets.Note(inode, a)
	}
	return refusal
}

func (c *call) net(a decision.NetAccess, protocol string, connecting bool, pointer uint64) unix.Errno {
	s := judge.Socket{Multipath: strings.HasPrefix(protocol, "MPTCP"), Holder: c.holder}
	if connecting {
		s.Sorting = func() bool { return c.sorting(a.Addr, pointer) }
	}
	return c.Net(a, s)
}

func (c *call) holder(a decision.NetAccess) decision.Holder { return c.Sockets.HolderFor(c.tid, a) }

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
	a := decision.NetAccess{Op: guard.Bind, Listen: true, Addr: c.Sockets.BoundTo(inode)}
	if refusal = c.net(a, protocol, false, 0); refusal == 0 {
		c.Sockets.Note(inode, a)
		if !c.policy.Test {
			c.Sockets.LearnPort(inode, c.portOfSocket)
		}
	}
	return refusal
}

// socketName is trapped because a test that asks for its port may dial it after closing.
func socketName(c *call) unix.Errno {
	if inode, _ := proc.SocketInode(c.tid, c.int(0)); inode != 0 {
		c.Sockets.LearnPort(inode, c.portOfSocket)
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
