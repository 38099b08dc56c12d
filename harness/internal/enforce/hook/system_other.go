//go:build !linux

package hook

import (
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
)

// On these systems the judge mostly knows only what askers have told it. system_linux.go explains the functions.

func backstopABI() int                      { return 0 }
func backstop(backend.Config, string) error { return nil }
func expectUnseenSockets(*judge.Tree)       {}
func socketID(int, int) uint64              { return 0 }

// UnprotectedInHome is empty, as there is no backstop.
func UnprotectedInHome(guard.Status, *decision.Policy) []string { return nil }

func (c *call) listener(a decision.NetAccess) decision.Holder {
	noted := c.Sockets.Holder(a)
	isStranger := func(pid int) bool { return !c.inTree(pid) && (pid != 0 || noted != decision.Tree) }
	switch pids := listeners(a); {
	case len(pids) == 0:
		return noted
	case slices.ContainsFunc(pids, isStranger):
		return decision.Stranger
	}
	return decision.Tree
}

// inTree reports whether a process is one that the judge has heard of, or descends from one.
func (c *call) inTree(pid int) bool {
	for ; pid > 1 && pid != os.Getpid(); pid = parentOf(pid) {
		if _, started := c.family.started[pid]; started || c.family.askers[pid] {
			return true
		}
	}
	return false
}

func (c *call) kill(pid int) syscall.Errno {
	c.Lock()
	if pid == 0 || c.inTree(max(pid, -pid)) {
		return 0
	}
	return c.SignalOutside("process " + strconv.Itoa(pid))
}
