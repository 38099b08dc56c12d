package seccomp

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Before Linux 7.4, a signal can interrupt a trapped call that the monitor has not received yet. If the signal's
// handler lacks SA_RESTART, even a stat then fails with EINTR, and a shell takes the file for missing.
//
// So the monitor adds SA_RESTART to every handler as it is installed, which this file does. That alone would keep a
// signal from ending a blocked read. So sigreturn_linux.go turns the restart of a blocked call back into EINTR.
//
// The monitor must therefore know each process's handlers as the process meant them. It sees neither forks nor exits,
// and a daemon's parent is gone by the time that the daemon calls. So the key to a process's handlers is kept in an
// unused word of that process's own memory. The kernel treats that word as it treats the handlers: threads share it,
// a fork copies it, and an exec clears it.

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

// interrupts reports whether the handler makes a blocked call fail with EINTR.
func (a action) interrupts() bool { return a.hasHandler() && a.Flags&saRestart == 0 }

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

// A handlerSet holds the handlers of a process whose flags the monitor has changed, as the process meant them.
// Processes share a set, so it never changes.
type handlerSet []installed

type installed struct {
	signal int
	action
}

// find returns the zero action if the kernel has the handler just as it was meant.
func (s handlerSet) find(signal int) action {
	if i := slices.IndexFunc(s, func(h installed) bool { return h.signal == signal }); i >= 0 {
		return s[i].action
	}
	return action{}
}

func (s handlerSet) with(signal int, a action) handlerSet {
	s = slices.DeleteFunc(slices.Clone(s), func(h installed) bool { return h.signal == signal })
	if a.flagsToInstall() != a.Flags {
		s = append(s, installed{signal, a})
	}
	slices.SortFunc(s, func(a, b installed) int { return a.signal - b.signal })
	return s
}

var keySeed = maphash.MakeSeed()

// key depends only on the contents, so a program that swaps two handlers in a loop makes two sets. It is 0 for the
// empty set, as the word is after an exec.
func (s handlerSet) key() (key uint64) {
	for _, h := range s {
		key ^= maphash.Comparable(keySeed, h)
	}
	return key
}

// actions remembers the handlers of a tree.
type actions struct {
	// anyRestartAdded lets a tree in which all handlers have SA_RESTART, as in Go, return from them quickly.
	anyRestartAdded atomic.Bool

	// mu is also held while a program's memory is changed, so that the call cannot be answered twice meanwhile.
	mu      sync.Mutex
	changed [lastSignal + 1]bool // whether any handler of a signal has been changed
	sets    map[uint64]handlerSet
	// unused holds the keys that no process had at the latest pruning, which left kept sets in use.
	unused       map[uint64]bool
	kept         int
	replacements []replacement
}

// handlersOf returns a process's handlers, and the address of the word that holds their key.
func (s *actions) handlersOf(tid int) (_ handlerSet, keyAt uint64, err error) {
	if keyAt, err = proc.SpareWord(tid); err != nil {
		return nil, 0, err
	}
	key, err := proc.Memory(tid).Word(keyAt)
	return s.sets[key], keyAt, err
}

func (s *actions) add(set handlerSet) (key uint64) {
	if s.sets == nil {
		s.sets = map[uint64]handlerSet{}
	}
	if len(s.sets) > len(s.unused)+2*s.kept+2048 {
		s.prune()
	}
	key = set.key()
	s.sets[key] = set
	delete(s.unused, key)
	return key
}

// prune forgets the sets that it finds unused twice in a row. One walk can miss a process whose parent exits during it.
func (s *actions) prune() {
	used := map[uint64]bool{}
	for _, pid := range proc.Descendants(self) {
		threads, _ := proc.Numbers(proc.Path(pid, "task")) // the first thread may have exited
		for _, tid := range threads {
			if set, _, err := s.handlersOf(tid); err == nil {
				used[set.key()] = true
				break
			}
		}
	}
	maps.DeleteFunc(s.sets, func(key uint64, _ handlerSet) bool { return s.unused[key] && !used[key] })
	s.unused, s.kept = map[uint64]bool{}, len(used)
	for key := range s.sets {
		if !used[key] {
			s.unused[key] = true
		}
	}
}

// sigaction never refuses. If it cannot do its work, the kernel gets the call as it is.
func sigaction(c *call) unix.Errno {
	const maskSize = 8
	var err error
	switch signal := c.int(0); {
	case signal < 1 || signal > lastSignal || c.args[3] != maskSize:
	case c.args[1] != 0:
		err = c.installAction(signal, c.args[1])
	case c.args[2] != 0:
		err = c.reportAction(signal, c.args[2])
	}
	if os.IsPermission(err) {
		c.judgeAgainAsCaller()
	}
	return 0
}

// installAction changes the flags in the caller's struct, which is a copy that its C library has made.
// SIG_DFL and SIG_IGN leave the set as it is. A handler may install them before it returns, and so does the child of
// a vfork, which shares its parent's memory but not its handlers.
func (c *call) installAction(signal int, address uint64) error {
	var raw [32]byte
	var given action
	if err := c.mem.Read(address, raw[:]); err != nil {
		return err
	}
	if _, err := binary.Decode(raw[:], native, &given); err != nil || !given.hasHandler() {
		return err
	}
	meant, flags := given.asMeant(), given.flagsToInstall()
	s := &c.actions
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed[signal] = s.changed[signal] || flags != meant.Flags; !s.changed[signal] {
		return nil
	}
	set, keyAt, err := s.handlersOf(c.tid)
	if err != nil {
		return err
	}
	before := set.find(signal)
	if before.interrupts() != meant.interrupts() && (before.hasHandler() || proc.Catches(c.tid, signal)) {
		c.noteReplacement(signal, before)
	}
	if meant.interrupts() {
		s.anyRestartAdded.Store(true)
	}
	next := set.with(signal, meant)
	if (slices.Equal(next, set) || c.write(keyAt, s.add(next))) && flags != given.Flags {
		c.write(address+8, flags)
	}
	return nil
}

// reportAction answers in the kernel's place, which would show the added flags.
func (c *call) reportAction(signal int, address uint64) error {
	s := &c.actions
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.changed[signal] {
		return nil
	}
	set, _, err := s.handlersOf(c.tid)
	if a := set.find(signal); a.hasHandler() && proc.Catches(c.tid, signal) && c.write(address, a) {
		c.returns(0)
	}
	return err
}

// write changes the caller's memory. Before Linux 5.19 a signal can take a thread out of a call that is being judged,
// and the memory may then be in use for something else.
func (c *call) write(address uint64, value any) bool {
	data, err := binary.Append(nil, native, value)
	return err == nil && c.workers.listener.stillWaits(c.id) && c.mem.Write(address, data) == nil
}
