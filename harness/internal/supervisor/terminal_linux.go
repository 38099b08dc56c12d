package supervisor

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// A terminal lets only its foreground process group read it, and sends Ctrl-C and Ctrl-Z to that group. So a program
// that shares the terminal runs in the caller's group. Its supervisor starts there too, for the program to inherit the
// group, and then leaves for a session of its own. Every other tree is out of the terminal's reach, and its
// supervisor stops it for as long as the caller is stopped.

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
