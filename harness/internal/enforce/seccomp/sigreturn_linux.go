package seccomp

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// A frame is what the kernel saves on the stack while a signal's handler runs, if it will then restart a call.
type frame struct {
	signal, nr int
	args       [6]uint64
	// pc is the address of the instruction that makes the call, and next that of the one after it.
	pc, next uint64
	// pcAt and resultAt are the addresses at which the program counter and the call's result are saved.
	pcAt, resultAt uint64
	// raw holds the start of the frame, with all the registers.
	raw []byte
}

// sigreturn ends a handler. If the kernel would restart a call only because the monitor added SA_RESTART, and that
// call would block, it makes the call fail with EINTR as the program expects. Any other call was only waiting for the
// monitor, and is restarted.
func sigreturn(c *call) unix.Errno {
	s := &c.actions
	if !s.anyRestartAdded.Load() {
		return 0
	}
	sp, err := c.stackPointer()
	var f frame
	var interrupts bool
	if err == nil && sp != 0 {
		f, interrupts, err = c.interrupted(sp)
	}
	if os.IsPermission(err) {
		_ = c.unreadable(err) // a violation, because the process may now block for ever
	}
	if interrupts && c.wouldBlock(f) {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = c.write(f.resultAt, -int64(unix.EINTR)) && c.write(f.pcAt, f.next)
	}
	return 0
}

// stackPointer returns 0 if the call no longer waits.
func (c *call) stackPointer() (uint64, error) {
	for try := 0; ; try++ {
		// The thread may not have gone to sleep yet.
		if sp, running, err := proc.StackPointer(c.tid); !running || !c.workers.listener.stillWaits(c.id) {
			return sp, err
		}
		if try < 100 {
			_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		} else {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// interrupted reads the frame at sp. It reports whether the frame restarts a call although the handler that ran was
// meant to interrupt calls.
func (c *call) interrupted(sp uint64) (_ frame, interrupts bool, _ error) {
	f, restarts := readFrame(c.mem, sp)
	if !restarts {
		return f, false, nil
	}
	s := &c.actions
	s.mu.Lock()
	defer s.mu.Unlock()
	byHandler := func(r replacement) bool { return r.tid == c.tid && r.signal == f.signal && r.holds(sp, f.raw) }
	if i := slices.IndexFunc(s.replacements, byHandler); i >= 0 {
		ran := s.replacements[i].before
		s.replacements = slices.DeleteFunc(s.replacements, byHandler)
		return f, ran.interrupts(), nil
	}
	set, _, err := s.handlersOf(c.tid)
	return f, set.find(f.signal).interrupts(), err
}

// A replacement is a change of a handler that added or removed SA_RESTART. What counts for a call is the handler at
// the time of the signal, but a handler may replace itself, as old programs do with signal(). It has done so if its
// frame was already on the stack.
type replacement struct {
	tid, signal int
	before      action
	sp          uint64
	stack       []byte // a copy of the memory from sp upwards
}

func (r replacement) holds(address uint64, data []byte) bool {
	return address-r.sp < uint64(len(r.stack)) && bytes.HasPrefix(r.stack[address-r.sp:], data)
}

// noteReplacement is called with the lock of actions held.
func (c *call) noteReplacement(signal int, before action) {
	const page, deepestHandler, most = 4096, 64 << 10, 64
	r := replacement{tid: c.tid, signal: signal, before: before}
	r.sp, _ = c.stackPointer()
	for at := r.sp; len(r.stack) < deepestHandler; at += page - at%page {
		part := make([]byte, page-at%page)
		if c.mem.Read(at, part) != nil {
			break // the end of the stack
		}
		r.stack = append(r.stack, part...)
	}
	s := &c.actions
	s.replacements = append(slices.Delete(s.replacements, 0, max(0, len(s.replacements)+1-most)), r)
}

// wouldBlock reports whether a frame's call would wait for another process. Where that cannot be told it reports true,
// because an EINTR too many is better than a hang.
func (c *call) wouldBlock(f frame) bool {
	again := c.newCall(c.tid)
	defer again.Done()
	again.args = f.args
	if h := c.handlers[f.nr]; h.wouldBlock != nil {
		return h.wouldBlock(again)
	}
	return untrappedCanBlock(f.nr, again)
}

// descriptor describes the descriptor in the first argument. It counts as blocking if the handler has closed it, so
// that the call fails with EINTR and not with EBADF.
func (c *call) descriptor() (blocking, closed bool) {
	var st unix.Stat_t
	number := strconv.Itoa(c.int(0))
	flags, err := strconv.ParseUint(proc.Field(c.tid, "fdinfo/"+number, "flags"), 8, 64)
	if err != nil || unix.Stat(proc.Path(c.tid, "fd/"+number), &st) != nil {
		return true, true
	}
	return flags&unix.O_NONBLOCK == 0 && st.Mode&unix.S_IFMT != unix.S_IFREG, false
}

// namesFIFO returns the wouldBlock of a call that opens a file.
func namesFIFO(o operand) func(*call) bool {
	return func(c *call) bool {
		var st unix.Stat_t
		p, err := c.locate(o)
		return err == nil && unix.Stat(p.Path, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO
	}
}

// onBlockingSocket returns the wouldBlock of a call on a socket. waits decides for blocking TCP and Unix sockets. The
// others, such as UDP and netlink, wait for no peer.
func onBlockingSocket(waits func(c *call, tcp, judged bool) bool) func(*call) bool {
	return func(c *call) bool {
		if blocking, closed := c.descriptor(); closed || !blocking {
			return closed
		}
		inode, protocol, _ := c.socket()
		c.Lock()
		return (isTCP(protocol) || strings.HasPrefix(protocol, "UNIX")) &&
			waits(c, isTCP(protocol), c.Sockets.Noted(inode))
	}
}

// connectWaits tells a connect that is under way from one that has not reached the monitor. A signal that arrived
// while the call was being judged interrupts even a TCP connect that completes at once, as on loopback. Such a call is
// restarted, and then returns its result.
func connectWaits(c *call, tcp, judged bool) bool {
	fd, err := c.copyOfSocket()
	if err != nil {
		return tcp || judged
	}
	defer unix.Close(fd)
	if !tcp {
		return judged && !isDatagram(fd)
	}
	const synSent = 2
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err != nil || info.State == synSent
}

func isDatagram(fd int) bool {
	kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	return kind == unix.SOCK_DGRAM
}

// sendWaits returns the wouldBlock of a send, with its flags in the given argument.
func sendWaits(flags int, destination func(*call) (pointer, size uint64)) func(*call) bool {
	waits := onBlockingSocket(func(c *call, _, judged bool) bool {
		fd, err := c.copyOfSocket()
		if err != nil {
			return true
		}
		defer unix.Close(fd)
		pointer, size := destination(c)
		return !writable(fd) || judged && isDatagram(fd) && c.receiverIsFull(pointer, size)
	})
	return func(c *call) bool { return c.int(flags)&unix.MSG_DONTWAIT == 0 && waits(c) }
}

func writable(fd int) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&unix.POLLOUT != 0
		}
	}
}

// receiverIsFull reports whether the Unix datagram socket at an address has a full queue. poll tells that only to a
// socket which is connected there.
func (c *call) receiverIsFull(pointer, size uint64) bool {
	raw := make([]byte, min(uint32(size), 128))
	if c.mem.Read(pointer, raw) != nil {
		return false
	}
	to, _ := parseSockaddr(raw)
	if to.socket == "" {
		return false
	}
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer unix.Close(probe)
	if !to.abstract { // the whole path may be too long for an address
		file, err := unix.Open(c.argumentPath(to.socket), unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return !errors.Is(err, unix.ENOENT)
		}
		defer unix.Close(file)
		raw = append(raw[:2], "/proc/self/fd/"+strconv.Itoa(file)...)
	}
	if callWithAddress(unix.SYS_CONNECT, probe, raw) != 0 {
		return judge.InOwnNetwork(c.tid) // whose abstract names the monitor cannot see
	}
	return !writable(probe)
}
