package seccomp

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// self is the supervisor.
var self = os.Getpid()

// reach judges a call that signals, traces or changes another process or thread.
func (c *call) reach(pid int) unix.Errno {
	if pid <= 0 || pid == c.tid {
		return 0
	}
	return c.Kill(pid)
}

// reachByID is like reach, for a process id in the caller's PID namespace.
func (c *call) reachByID(pid int) unix.Errno {
	if pid == c.tid || pid > 0 && judge.InTree(pid) || c.inOwnPIDNamespace() {
		return 0
	}
	return c.reach(pid)
}

// inOwnPIDNamespace reports whether the caller is in a PID namespace that the tree has made. There, ids differ from
// the monitor's, and each one names a process of the tree.
func (c *call) inOwnPIDNamespace() bool {
	return strings.Contains(proc.Field(c.tid, "status", "NSpid"), "\t")
}

// signals returns the judge of a call whose first argument is the target. Signal 0 only asks whether the target exists.
func signals(signal int) func(*call) unix.Errno {
	return func(c *call) unix.Errno {
		if c.int(signal) == 0 {
			return 0
		}
		return c.reachByID(c.int(0))
	}
}

func kill(c *call) unix.Errno {
	switch pid := c.int(0); {
	case c.int(1) == 0:
		return 0
	case pid == 0:
		return c.reachOwnGroup(unix.Signal(c.int(1)))
	case pid > 0:
		return c.reachByID(pid)
	case c.inOwnPIDNamespace():
		return 0
	}
	return c.Kill(c.int(0))
}

// reachOwnGroup judges a signal to the caller's process group. That group contains outside processes only if the tree
// shares a terminal, and so is in the group of the run that started it.
func (c *call) reachOwnGroup(signal unix.Signal) unix.Errno {
	info, ok := proc.Stat(c.tid)
	if !ok || !info.HasTerminal || info.Group == self || judge.InTree(info.Group) {
		return 0
	}
	if info.Group == unix.Getpgrp() {
		// The supervisor leaves this group once the program has started, but the program has been quicker.
		_, _ = unix.Setsid() // it fails only if the supervisor has left in the meantime
	}
	switch signal {
	case unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGSTOP, unix.SIGCONT, unix.SIGWINCH:
		return 0 // a program suspends the whole job, as Ctrl-Z does
	}
	return c.KillGroup(info.Group, os.Getppid()) // the parent only represents the program in the shell's job
}

func signalHandle(c *call) unix.Errno {
	if c.int(1) == 0 {
		return 0
	}
	if _, err := os.Readlink(proc.Path(c.tid, "fd/"+strconv.Itoa(c.int(0)))); os.IsPermission(err) {
		return c.unreadable(err)
	}
	return c.reach(c.handle())
}

// handle returns the process to which the first argument refers. That argument is a pidfd or an open /proc directory.
func (c *call) handle() int {
	number := strconv.Itoa(c.int(0))
	if pid, err := strconv.Atoi(proc.Field(c.tid, "fdinfo/"+number, "Pid")); err == nil {
		return pid
	}
	path, _ := os.Readlink(proc.Path(c.tid, "fd/"+number))
	return judge.ProcOwner(path)
}

func trace(c *call) unix.Errno {
	if c.args[0] != unix.PTRACE_ATTACH && c.args[0] != unix.PTRACE_SEIZE {
		return 0
	}
	return c.reachByID(c.int(1))
}

// adjusts handles a call that changes the limits or the scheduling of the process in its first argument. Nearly all
// such calls name their own caller, as 0.
func adjusts() handler {
	return handler{
		filter: append(ifLow(0, 0, allow), notify), judge: func(c *call) unix.Errno { return c.reachByID(c.int(0)) },
	}
}

// unlessZero is for a call that only reads if an argument is a null pointer.
func (h handler) unlessZero(arg uint32) handler {
	h.filter = slices.Concat(h.filter[:len(h.filter)-1], allowIf(arg, 0))
	return h
}

// prioritizes handles a call whose first argument says whether the second is a process, a group or a user. The values
// for those follow each other.
func prioritizes(process int) handler {
	return handler{judge: func(c *call) unix.Errno {
		switch kind, id := c.int(0)-process, c.int(1); {
		case kind == 0:
			return c.reachByID(id)
		case kind == 1 && id == 0:
			return c.reachOwnGroup(0)
		case kind == 1:
			return c.reachOwner(-id)
		case kind == 2 && !c.inOwnPIDNamespace():
			return c.Kill(-1)
		}
		return 0
	}}
}

// fcntlOwner judges the choice of the process that gets SIGIO and SIGURG for a descriptor.
func fcntlOwner(c *call) unix.Errno {
	if c.int(1) == unix.F_SETOWN {
		return c.reachOwner(c.int(2))
	}
	const group = 2 // F_OWNER_PGRP
	owner, err := c.mem.Word(c.args[2])
	if err != nil {
		return c.unreadable(err)
	}
	kind, id := int32(owner), int(int32(owner>>32))
	if kind == group {
		id = -id
	}
	return c.reachOwner(id)
}

// reachOwner is like reachByID, but a negative id names a process group.
func (c *call) reachOwner(id int) unix.Errno {
	if id >= 0 {
		return c.reachByID(id)
	}
	if c.inOwnPIDNamespace() {
		return 0
	}
	return c.KillGroup(-id, 0)
}

// Go's runtime stops a thread by sending it SIGURG, again 5 microseconds after each handler, until the thread has
// reached a safe point. A trapped return from the handler takes longer than that, so the next signal would always be
// waiting and the thread would never get there. So the sender waits for the monitor too. That makes a long run of
// signals rare, but not impossible: another worker can answer the sender first.

// tgkillFilter returns the filter's code for tgkill.
func tgkillFilter(traps callGroup) []bpf.Instruction {
	const process, signal = 0, 2
	ifPreempting := []bpf.Instruction{allow}
	if traps&trapHandlers != 0 {
		// The supervisor's confined thread may be stopping the monitor, which could then not answer.
		ifPreempting = append(ifLow(process, uint32(self), allow), notify)
	}
	return slices.Concat(
		[]bpf.Instruction{load(16 + 8*signal), bpf.JumpIf{Val: uint32(unix.SIGURG), SkipTrue: 1}, notify}, ifPreempting,
	)
}

// tgkill permits SIGURG, as the filter does where it need not trap that.
func tgkill(c *call) unix.Errno {
	if c.int(2) == int(unix.SIGURG) {
		return 0
	}
	c.Lock()
	return signals(2)(c)
}
