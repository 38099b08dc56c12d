package hook

import (
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/landlock"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

func backstopABI() int { return landlock.ABI() }

// backstop makes Landlock refuse the writes that no asker sees.
func backstop(c backend.Config, address string) error {
	p := *c.Policy
	p.Own = append(slices.Clone(p.Own), address)
	c.Policy = &p
	return landlock.Backstop(c)
}

// UnprotectedInHome lists the directories of the real home that the backstop has to leave open to other programs.
func UnprotectedInHome(status guard.Status, p *decision.Policy) []string {
	return landlock.UnprotectedInHome(status, p)
}

func expectUnseenSockets(t *judge.Tree) { t.Sockets.Incomplete = true }

// socketID tells a socket from a later one on the same port. It is 0 if it cannot be found.
func socketID(pid, fd int) uint64 {
	inode, _ := proc.SocketInode(pid, fd)
	return inode
}

// listener finds out who listens at an address.
func (c *call) listener(a decision.NetAccess) decision.Holder { return c.Sockets.HolderFor(c.pid, a) }

// kill judges a signal. pid has the same meaning as for the system call.
func (c *call) kill(pid int) syscall.Errno { return c.Kill(pid) }

// parentOf returns 0 if the process is gone.
func parentOf(pid int) int {
	info, _ := proc.Stat(pid)
	return info.Parent
}
