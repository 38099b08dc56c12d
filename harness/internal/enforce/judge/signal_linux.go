package judge

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// self is the supervisor. As a subreaper it stays above every process of the tree.
var self = os.Getpid()

// InTree reports whether a process or thread belongs to the tree.
func InTree(pid int) bool { return Below(pid, self) }

// Below reports whether a process descends from another.
func Below(pid, ancestor int) bool {
	for range 3 { // a parent may exit between two reads
		info, ok := proc.Stat(pid)
		for ; ok && info.Parent > 0; info, ok = proc.Stat(info.Parent) {
			if info.Parent == ancestor {
				return true
			}
		}
		if ok {
			break
		}
	}
	return false
}

// Kill judges a signal to a process, or to a process group if pid is negative, as for kill.
func (c *Call) Kill(pid int) unix.Errno {
	switch {
	case pid == -1:
		return c.SignalOutside("every process")
	case pid < 0:
		return c.KillGroup(-pid, 0)
	case pid == 0, InTree(pid): // the caller's own process group holds no outside process
		return 0
	case slices.ContainsFunc(c.policy.PeerTags, func(tag uint64) bool { return proc.Tag(tag).CarriedBy(pid) }):
		c.usedPeers.Store(true)
		return 0 // a suite may crash the apps of its own stack, and a reset command may signal its app
	}
	info, ok := proc.Stat(proc.Leader(pid))
	if !ok {
		return unix.ESRCH
	}
	return c.SignalOutside(info.Name)
}

// KillGroup judges a signal to a process group, leaving out the process except.
func (c *Call) KillGroup(group, except int) unix.Errno {
	// A session holds only descendants of the process that began it.
	if session, err := unix.Getsid(group); err == nil && session > 0 && InTree(session) {
		return 0
	}
	for _, pid := range proc.Group(group) {
		if pid == except {
			continue
		}
		if refusal := c.Kill(pid); refusal != 0 && refusal != unix.ESRCH {
			return refusal
		}
	}
	return 0
}
