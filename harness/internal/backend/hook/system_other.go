//go:build !linux

package hook

import (
	"strconv"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/backend"
	"github.com/scratchkit/scratchkit/harness/internal/backend/judge"
)

// On these systems the judge knows only what askers have told it. system_linux.go explains the functions.

func backstopABI() int                      { return 0 }
func backstop(backend.Config, string) error { return nil }
func expectUnseenSockets(*judge.Tree)       {}
func socketID(int, int) uint64              { return 0 }
func parentOf(int) int                      { return 0 }

func (c *call) listener(a guard.NetAccess) guard.Holder { return c.Sockets.Holder(a) }

func (c *call) kill(pid int) syscall.Errno {
	c.Lock()
	leader := max(pid, -pid)
	if _, started := c.family.started[leader]; started || pid == 0 || c.family.askers[leader] {
		return 0
	}
	return c.SignalOutside("process " + strconv.Itoa(pid))
}
