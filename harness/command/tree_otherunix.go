//go:build unix && !linux

package command

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Without a subreaper a tree is its process group, and a daemon that leaves the group is lost.
const (
	hasSubreaper      = false
	waitAll           = 0
	socketCloseOnExec = 0
)

func adoptOrphans() error { return nil }

func childAttr(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func keepDescriptors() {
	for fd := lineFD; fd < 256; fd++ {
		unix.CloseOnExec(fd)
	}
}

func descendants() []int { return nil }

func exiting(int) bool { return false }

func allExiting() bool { return false }

func heldSockets(*User) map[uint64]bool { return nil }

func commandLines([]int) []string { return nil }

func (s *supervisor) launchGuarded() error { return errors.New(needsLinux) }
