package seccomp

import (
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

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
}

// sigreturn ends a handler. If the signal has interrupted a call that was blocked, and the call would be restarted
// only because the monitor added SA_RESTART, it makes that call fail with EINTR as the program expects.
func sigreturn(c *call) unix.Errno {
	s := &c.actions
	if !s.anyRestartAdded.Load() {
		return 0
	}
	sp := c.stackPointer()
	if sp == 0 {
		c.judgeAgainAsCaller()
		return 0
	}
	f, restarts := readFrame(c.mem, sp)
	if !restarts || f.signal < 1 || f.signal > lastSignal || !c.wasBlocked(f) {
		return 0
	}
	process, _ := c.process()
	s.mu.Lock()
	defer s.mu.Unlock()
	if a, _ := s.find(process, f.signal); a.hasHandler() && a.Flags&saRestart == 0 {
		_ = c.write(f.resultAt, -int64(unix.EINTR)) && c.write(f.pcAt, f.next)
	}
	return 0
}

// stackPointer returns 0 if it cannot be read.
func (c *call) stackPointer() uint64 {
	for try := 0; ; try++ {
		// The thread may not have gone to sleep yet.
		if sp, running := proc.StackPointer(c.tid); !running || !c.workers.listener.stillWaits(c.id) {
			return sp
		}
		if try < 100 {
			_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		} else {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// wasBlocked tells a call that waited in the kernel from one that waited for the monitor.
func (c *call) wasBlocked(f frame) bool {
	interrupted := &call{monitor: c.monitor, tid: c.tid, args: f.args, mem: c.mem}
	h, handled := c.handlers[f.nr]
	if !handled || f.nr == unix.SYS_IOCTL || f.nr == unix.SYS_SENDTO && f.args[4] == 0 {
		return untrappedCanBlock(f.nr, interrupted)
	}
	latest := &c.latest[c.tid%len(c.latest)]
	return h.canBlock != nil && latest.is(c.tid, f, c.lost, h.usuallyBlocks) && h.canBlock(interrupted)
}

// onBlockingDescriptor reports whether a call on the descriptor in the first argument can wait for another process.
func onBlockingDescriptor(c *call) bool {
	var st unix.Stat_t
	number := strconv.Itoa(c.int(0))
	flags, err := strconv.ParseUint(proc.Field(c.tid, "fdinfo/"+number, "flags"), 8, 64)
	return err == nil && flags&unix.O_NONBLOCK == 0 &&
		unix.Stat(proc.Path(c.tid, "fd/"+number), &st) == nil && st.Mode&unix.S_IFMT != unix.S_IFREG
}

// namesFIFO returns the canBlock of a call that opens a file.
func namesFIFO(o operand) func(*call) bool {
	return func(c *call) bool {
		var st unix.Stat_t
		p, err := c.locate(o)
		return err == nil && unix.Stat(p.Path, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO
	}
}

// surelyBlockedAfter is far longer than a thread waits for the monitor, and shorter than the usual time-outs.
const surelyBlockedAfter = 250 * time.Millisecond

// A latestCall is the latest trapped call of a thread that may have gone on to block. Threads whose ids collide share
// one, so that a permitted open needs no lock.
type latestCall struct {
	tid, at    atomic.Int64
	hash, lost atomic.Uint64
}

var epoch = time.Now()

func (l *latestCall) set(nr int, c *call) {
	l.tid.Store(int64(c.tid))
	l.at.Store(int64(time.Since(epoch)))
	l.hash.Store(hashOf(nr, c.args))
	l.lost.Store(c.lost)
}

// is reports whether the interrupted call is this one, and not a later one that never reached the monitor. Two calls
// of a loop can look the same, but the later one is possible only if some call has been lost in between.
// That count is of the whole tree, so it is not used for a call that usually blocks, which could then hang.
func (l *latestCall) is(tid int, f frame, lost uint64, usuallyBlocks bool) bool {
	if other := l.tid.Load(); other != int64(tid) {
		return other != 0 // an EINTR too many is better than a hang
	}
	return l.hash.Load() == hashOf(f.nr, f.args) &&
		(usuallyBlocks || l.lost.Load() == lost || time.Since(epoch)-time.Duration(l.at.Load()) > surelyBlockedAfter)
}

func hashOf(nr int, args [6]uint64) uint64 {
	hash := uint64(nr)
	for _, arg := range args {
		hash = hash*1099511628211 ^ arg
	}
	return hash
}
