package seccomp

import (
	"encoding/binary"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Before Linux 7.4, a signal can interrupt a trapped call that the monitor has not received yet. If the signal's
// handler lacks SA_RESTART, even a stat then fails with EINTR, and a shell takes the file for missing.
//
// So the monitor adds SA_RESTART to every handler as it is installed, which this file does. That alone would keep a
// signal from ending a blocked read. So sigreturn, further down, turns the restart of a blocked call back into EINTR.

// Flags of struct sigaction.
const (
	saSiginfo = 0x4
	saRestart = 0x10000000
	// saAdded marks an SA_RESTART that the monitor added, so that it is known again when a program restores an action
	// that it saved. This is SA_EXPOSE_TAGBITS, which only changes the address reported for a memory fault on arm64.
	saAdded = 0x800
	// saKept are the flags that the kernel stores.
	saKept = 0xdc000807
)

const lastSignal = 64

// An action is the kernel's struct sigaction.
type action struct{ Handler, Flags, Restorer, Mask uint64 }

// hasHandler is false for SIG_DFL and SIG_IGN.
func (a action) hasHandler() bool { return a.Handler > 1 }

// asMeant returns the action as the program passed it, without the flags that the monitor added.
func (a action) asMeant() action {
	if a.Flags&(saAdded|saRestart) == saAdded|saRestart {
		a.Flags &^= saAdded | saRestart
	}
	a.Flags &= saKept
	a.Mask &^= 1<<(unix.SIGKILL-1) | 1<<(unix.SIGSTOP-1)
	return a
}

// flagsToInstall adds SA_SIGINFO too, which makes the kernel put the signal's number where sigreturn can read it.
func (a action) flagsToInstall() uint64 {
	if a.Flags&saRestart == 0 {
		return a.Flags | saRestart | saAdded | saSiginfo
	}
	return a.Flags | saSiginfo
}

// actions remembers the handlers as programs meant them. A fork is not trapped, so a process that has no record of
// its own is taken to have inherited one.
type actions struct {
	// anyRestartAdded lets a tree in which all handlers have SA_RESTART, as in Go, return from them quickly.
	anyRestartAdded atomic.Bool

	// mu is also held while a program's memory is changed, so that the call cannot be answered twice meanwhile.
	mu        sync.Mutex
	changed   [lastSignal + 1]bool // whether any handler of a signal has been changed
	byProcess map[actionKey]action
	byImage   map[actionKey]imageAction // the keys have no pid
	pruneAt   int
	latest    installer
}

// An installer is the thread that installed the latest handler. Go's runtime installs some 60 in a loop when a program
// starts, and looking the process up for each would cost more than the rest of that start.
type installer struct {
	tid, signal int
	address     uint64
	at          time.Time
	process     proc.Info
}

// of returns the process that makes a call, and reuses the last result while the same loop is running. An exec in
// between would have moved the stack, or started the loop again.
func (i *installer) of(c *call, signal int, address uint64) proc.Info {
	if i.tid != c.tid || i.address != address || signal <= i.signal || time.Since(i.at) > time.Millisecond {
		i.process, _ = c.process()
	}
	i.tid, i.signal, i.address, i.at = c.tid, signal, address, time.Now()
	return i.process
}

type actionKey struct {
	image       proc.Image
	pid, signal int
}

// imageAction is the latest handler that a program or any of its forks has installed.
type imageAction struct {
	action
	varies bool // they have also installed another
}

func (s *actions) record(process proc.Info, signal int, a action) {
	if s.byProcess == nil {
		s.byProcess, s.byImage = map[actionKey]action{}, map[actionKey]imageAction{}
	}
	if len(s.byProcess) > 4096+s.pruneAt {
		s.forgetEnded()
	}
	s.keepInherited(process, signal, a)
	key := actionKey{image: process.Image, signal: signal}
	before, known := s.byImage[key]
	s.byImage[key] = imageAction{a, known && (before.varies || before.action != a)}
	key.pid = process.PID
	s.byProcess[key] = a
}

// keepInherited records a process's handler for the forks that have inherited it, before next replaces it.
func (s *actions) keepInherited(process proc.Info, signal int, next action) {
	previous, certain := s.find(process, signal)
	_, fromParent := s.byProcess[actionKey{process.Image, process.Parent, signal}]
	if !previous.hasHandler() || previous == next || !certain && !fromParent {
		return
	}
	has := map[int]bool{process.PID: true}
	for _, pid := range proc.Descendants(process.PID) { // parents come first
		key := actionKey{process.Image, pid, signal}
		if _, own := s.byProcess[key]; own {
			continue
		}
		if fork, _ := proc.Stat(pid); fork.Image == process.Image && has[fork.Parent] {
			s.byProcess[key], has[pid] = previous, true
		}
	}
}

func (s *actions) forgetEnded() {
	images, pids := map[proc.Image]bool{}, map[int]bool{}
	for _, pid := range proc.Descendants(self) {
		info, _ := proc.Stat(pid)
		images[info.Image], pids[pid] = true, true
	}
	maps.DeleteFunc(s.byProcess, func(key actionKey, _ action) bool { return !images[key.image] || !pids[key.pid] })
	maps.DeleteFunc(s.byImage, func(key actionKey, _ imageAction) bool { return !images[key.image] })
	s.pruneAt = 2 * len(s.byProcess)
}

// find returns the handler that a process has for a signal, if it has one. Unless certain is set, it is a guess.
func (s *actions) find(process proc.Info, signal int) (_ action, certain bool) {
	if a, own := s.byProcess[actionKey{process.Image, process.PID, signal}]; own {
		return a, true
	}
	latest := s.byImage[actionKey{image: process.Image, signal: signal}]
	if a, known := s.byProcess[actionKey{process.Image, process.Parent, signal}]; known && latest.varies {
		return a, false
	}
	return latest.action, !latest.varies
}

// sigaction never refuses. If it cannot do its work, the kernel gets the call as it is.
func sigaction(c *call) unix.Errno {
	const maskSize = 8
	switch signal := c.int(0); {
	case signal < 1 || signal > lastSignal || c.args[3] != maskSize:
	case c.args[1] != 0:
		c.installAction(signal, c.args[1])
	case c.args[2] != 0:
		c.reportAction(signal, c.args[2])
	}
	return 0
}

// installAction changes the flags in the caller's struct, which is a copy that its C library has made.
func (c *call) installAction(signal int, address uint64) {
	var raw [32]byte
	var given action
	if err := c.mem.Read(address, raw[:]); err != nil {
		_ = judge.ErrnoOf(err) == unix.EPERM && c.judgeAgainAsCaller()
		return
	}
	if _, err := binary.Decode(raw[:], native, &given); err != nil || !given.hasHandler() {
		return
	}
	meant, flags := given.asMeant(), given.flagsToInstall()
	s := &c.actions
	s.mu.Lock()
	defer s.mu.Unlock()
	process := s.latest.of(c, signal, address)
	if flags != given.Flags && !c.write(address+8, flags) {
		return
	}
	if meant.Flags&saRestart == 0 {
		s.anyRestartAdded.Store(true)
	}
	s.changed[signal] = s.changed[signal] || meant.flagsToInstall() != meant.Flags
	s.record(process, signal, meant)
}

// reportAction answers in the kernel's place, which would show the added flags.
func (c *call) reportAction(signal int, address uint64) {
	s := &c.actions
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.changed[signal] || !proc.Catches(c.tid, signal) {
		return
	}
	process, _ := c.process()
	if a, certain := s.find(process, signal); certain && a.hasHandler() && c.write(address, a) {
		c.returns(0)
	}
}

// write changes the caller's memory. Before Linux 5.19 a signal can take a thread out of a call that is being judged,
// and the memory may then be in use for something else.
func (c *call) write(address uint64, value any) bool {
	data, err := binary.Append(nil, native, value)
	return err == nil && c.workers.listener.stillWaits(c.id) && c.mem.Write(address, data) == nil
}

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
