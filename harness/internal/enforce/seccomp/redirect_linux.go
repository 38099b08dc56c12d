package seccomp

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
)

// A fixed port, such as 5432, stands for a leased port inside a stack. seccomp cannot change the arguments of a call.
// So the monitor takes a copy of the caller's socket with pidfd_getfd, and binds or connects that copy itself. There is
// no proxy, and the data never passes the monitor. The cost is that getsockname and getpeername show the leased port.

// canCopySockets reports whether the monitor may take descriptors from a child. That needs Linux 5.6, and Docker allows
// it only with CAP_SYS_PTRACE. The kernel checks the permission before it looks the descriptor up.
func canCopySockets(child int) bool {
	process, err := unix.PidfdOpen(child, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	_, err = unix.PidfdGetfd(process, -1, 0)
	return judge.ErrnoOf(err) == unix.EBADF
}

// redirect judges a call on a fixed port as if it named the leased port, and carries it out there.
// raw is the monitor's copy of the call's struct sockaddr.
func (c *call) redirect(a decision.NetAccess, leased uint16, raw []byte, inode uint64, connecting bool) unix.Errno {
	switch {
	case a.Op == guard.Bind && !c.policy.Leases(leased):
		return unix.EADDRINUSE // the port means another app of the stack
	case a.Op == guard.Connect && !connecting:
		return unix.EOPNOTSUPP // as where TCP Fast Open is off; the client then calls connect
	}
	a.Addr = netip.AddrPortFrom(a.Addr.Addr(), leased)
	binary.BigEndian.PutUint16(raw[2:], leased) // the port has this place for IPv4 and for IPv6
	if refusal := c.Net(a, judge.Socket{Holder: c.holder}); refusal != 0 {
		return refusal
	}
	fd, err := c.copyOfSocket()
	if err != nil {
		return c.unreadable(err)
	}
	defer unix.Close(fd)
	if a.Op == guard.Connect {
		return c.connectCopy(fd, raw)
	}
	errno := callWithAddress(unix.SYS_BIND, fd, raw)
	if errno == 0 {
		c.Sockets.Note(inode, a)
		c.returns(0)
	}
	return errno
}

// connectCopy starts a connection without waiting for it, because the monitor must go on answering calls. If the socket
// is a blocking one, the caller's own call then continues. On a socket that is already connecting, the kernel ignores
// the address in that call, and only waits for the outcome.
func (c *call) connectCopy(fd int, raw []byte) unix.Errno {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
	}
	if err != nil {
		return c.unreadable(err)
	}
	errno := callWithAddress(unix.SYS_CONNECT, fd, raw)
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags) // the same call has just worked
	switch {
	case errno == 0:
		c.returns(0)
	case flags&unix.O_NONBLOCK == 0 && (errno == unix.EINPROGRESS || errno == unix.EALREADY):
		return 0
	}
	return errno
}

func callWithAddress(nr uintptr, fd int, raw []byte) unix.Errno {
	_, _, errno := unix.Syscall(nr, uintptr(fd), uintptr(unsafe.Pointer(&raw[0])), uintptr(len(raw)))
	return errno
}
