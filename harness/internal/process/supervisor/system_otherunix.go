//go:build unix && !linux

package supervisor

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
)

// Without a subreaper a tree is its process group, and a daemon that leaves the group is lost.
const (
	hasSubreaper      = false
	waitAll           = 0
	socketCloseOnExec = 0
)

func adoptOrphans() error { return nil }

func childAttr(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func onOwnThread(f func()) { go f() }

func closeOnExecFrom(first int) {
	for fd := first; fd < 256; fd++ {
		unix.CloseOnExec(fd)
	}
}

func descendants() []int { return nil }

func heldSockets(*backend.User) map[uint64]bool { return nil }

func commandLines([]int) []string { return nil }

// A tree that is known by its process group cannot share the caller's, and so cannot share its terminal.

// HasTerminal is always false on this system.
func HasTerminal() bool { return false }

func surviveStopSignals() {}

func (*Tree) followCaller(int) {}

type ownGroup struct{}

func leadOwnGroup() *ownGroup           { return nil }
func (*ownGroup) relay(<-chan struct{}) {}
func (*ownGroup) interrupt()            {}
func (*ownGroup) finish(bool)           {}
