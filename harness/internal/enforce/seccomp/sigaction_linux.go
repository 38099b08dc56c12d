package seccomp

import (
	"encoding/binary"
	"maps"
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
// signal from ending a blocked read. So sigreturn_linux.go turns the restart of a blocked call back into EINTR.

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

// asMeant returns the action that the program wants.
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

// of returns the process behind a call. An exec in between would have moved the stack, or begun the loop again.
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
