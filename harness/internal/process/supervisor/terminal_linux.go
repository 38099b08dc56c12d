package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// A terminal lets only its foreground process group read it, and sends Ctrl-C and Ctrl-Z to that group. So the command
// of `exec`, which shares the terminal, runs in the caller's group. Its supervisor starts there too, for the program to
// inherit the group, and then leaves for a session of its own. A build or a suite gets an [ownGroup]. A supervisor
// stops whatever the terminal does not reach, for as long as the caller is stopped.

// followInterval is how often a supervisor looks at its caller. Linux tells only a parent when a process stops.
const followInterval = 100 * time.Millisecond

// HasTerminal reports whether this process has a controlling terminal.
func HasTerminal() bool {
	info, _ := proc.Stat(os.Getpid())
	return info.HasTerminal
}

// surviveStopSignals keeps the terminal from stopping a supervisor that is about to leave the group, where fg would
// not reach it.
func surviveStopSignals() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
}

// followCaller stops and continues the tree with the caller, until the tree is gone.
func (t *Tree) followCaller(caller int) {
	stopped := map[int]bool{}
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	for {
		select {
		case <-t.done:
			return
		case <-ticker.C:
		}
		job, _ := proc.Stat(caller)
		if !job.Stopped {
			for _, pid := range descendantsAmong(stopped) {
				_ = syscall.Kill(pid, syscall.SIGCONT) // it may have been killed
			}
			clear(stopped)
			continue
		}
		for _, pid := range descendants() {
			// The terminal has told the caller's own group, where a program may first restore the screen.
			if info, ok := proc.Stat(pid); ok && !info.Stopped && info.Group != job.Group {
				stopped[pid] = syscall.Kill(pid, syscall.SIGSTOP) == nil
			}
		}
	}
}

// descendantsAmong returns the processes of the set that are still in the tree, children first.
func descendantsAmong(set map[int]bool) []int {
	if len(set) == 0 {
		return nil
	}
	found := slices.DeleteFunc(descendants(), func(pid int) bool { return !set[pid] })
	slices.Reverse(found) // a parent then never sees a child that is stopped
	return found
}

// SaveTerminal notes the state of the terminal, if this process is in its foreground. Call done once a program that
// shared the terminal has ended. A program that was killed could not restore the terminal, so done restores it.
func SaveTerminal() (done func(killed bool)) {
	tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return func(bool) {}
	}
	own := unix.Getpgrp()
	modes, err := unix.IoctlGetTermios(tty, unix.TCGETS)
	wasInForeground := err == nil && foregroundGroup(tty) == own
	return func(killed bool) {
		defer unix.Close(tty)
		// A shell with job control puts a group of its own in the foreground. Any other group has a right to be there.
		group := foregroundGroup(tty)
		if !killed || !wasInForeground || group != own && !errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
			return
		}
		withoutTTOU(func() { // these fail if the terminal is gone
			_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, own)
			_ = unix.IoctlSetTermios(tty, unix.TCSETS, modes)
		})
	}
}

// withoutTTOU lets change configure the terminal from the background, which would otherwise stop the process.
func withoutTTOU(change func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, before unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTOU - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before) // it fails only for bad arguments
	change()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}

// foregroundGroup is 0 if the terminal is gone.
func foregroundGroup(tty int) int {
	group, _ := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return int(group)
}
