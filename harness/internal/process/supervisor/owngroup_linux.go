package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// An ownGroup is the process group of a build or a suite on a terminal. It is not the caller's, so that a `kill 0`
// reaches only the suite. It starts in the background, where it takes the terminal from no other part of the caller's
// job, and moves to the foreground when it first reads or configures the terminal.
//
// The supervisor leads the group. So it gets each signal that the terminal sends there, and passes it on to the caller.
type ownGroup struct {
	tty, id             int
	caller, callerGroup int
	signals             chan os.Signal
	finished            chan struct{}
	// gotCtrlC is set once the group has been sent the INT of a Ctrl-C.
	gotCtrlC atomic.Bool
	// callerKnows delivers when the caller has acted on a Ctrl-C.
	callerKnows chan struct{}
}

// leadOwnGroup moves this process to a new group, which its children inherit. It returns nil if the terminal is gone,
// or if the caller's group lies outside this process namespace and so could not get the terminal back.
func leadOwnGroup() *ownGroup {
	if unix.Getpgrp() == 0 {
		return nil
	}
	tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	g := &ownGroup{
		tty: tty, id: os.Getpid(), caller: os.Getppid(), callerGroup: unix.Getpgrp(),
		signals: make(chan os.Signal, 16), finished: make(chan struct{}), callerKnows: make(chan struct{}, 1),
	}
	signal.Notify(g.signals, unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	_ = unix.Setpgid(0, 0) // only the leader of a session cannot
	return g
}

// relay acts on the group's signals until done is closed.
func (g *ownGroup) relay(done <-chan struct{}) {
	defer close(g.finished)
	var resume <-chan time.Time
	for {
		select {
		case sig := <-g.signals:
			if g.handle(sig.(syscall.Signal)) {
				resume = time.After(followInterval)
			}
		case <-resume:
			resume = time.After(followInterval)
			if caller, _ := proc.Stat(g.caller); !caller.Stopped {
				_, resume = unix.Kill(0, unix.SIGCONT), nil
			}
		case <-done:
			return
		}
	}
}

// finish gives the terminal back once the tree is gone. If Ctrl-C has ended the program, the caller must learn of
// that before it gets the result, or it would report a failure.
func (g *ownGroup) finish(failed bool) {
	const signalDelay, callerDelay = 200 * time.Millisecond, time.Second
	<-g.finished
	if failed && foregroundGroup(g.tty) == g.id {
		select {
		case sig := <-g.signals:
			g.handle(sig.(syscall.Signal))
		case <-time.After(signalDelay):
		}
	}
	// A shell that was killed leaves the terminal to a group that is gone.
	if group := foregroundGroup(g.tty); group == g.id || errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
		g.setForeground(g.callerGroup)
	}
	if g.gotCtrlC.Load() {
		select {
		case <-g.callerKnows:
		case <-time.After(callerDelay):
		}
	}
}

// handle reports whether the signal has stopped the group, which must then be continued once the caller runs.
func (g *ownGroup) handle(sig syscall.Signal) (stopped bool) {
	foreground := foregroundGroup(g.tty)
	wantsTerminal := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	switch {
	case wantsTerminal && (foreground == g.callerGroup || foreground == g.id):
		g.setForeground(g.id)
		_ = unix.Kill(0, unix.SIGCONT)
	case wantsTerminal && !g.isPartOfJob(foreground):
		g.signalCallers(sig) // the job is in the background, and stops as it would by itself
	case !wantsTerminal && foreground == g.id:
		g.gotCtrlC.CompareAndSwap(false, sig == unix.SIGINT)
		g.setForeground(g.callerGroup)
		g.signalCallers(sig)
	}
	return wantsTerminal || sig == unix.SIGTSTP
}

// signalCallers signals the caller's group.
func (g *ownGroup) signalCallers(sig syscall.Signal) {
	if g.callerGroup != 1 {
		_ = unix.Kill(-g.callerGroup, sig) // the caller may have just exited
		return
	}
	// In a container the group can be 1, but to kill, -1 means every process.
	for _, pid := range proc.Group(1) {
		_ = unix.Kill(pid, sig)
	}
}

// isPartOfJob recognises the group of another run in the caller's job, whose turn with the terminal will end.
func (g *ownGroup) isPartOfJob(group int) bool {
	leader, _ := proc.Stat(group)
	parent, _ := proc.Stat(leader.Parent)
	return parent.Group == g.callerGroup
}

func (g *ownGroup) setForeground(group int) {
	withoutTTOU(func() { _ = unix.IoctlSetPointerInt(g.tty, unix.TIOCSPGRP, group) }) // the terminal may be gone
}

// interrupt passes on a Ctrl-C that only the caller's group got.
func (g *ownGroup) interrupt() {
	offer(g.callerKnows, struct{}{})
	if g.gotCtrlC.Swap(true) {
		return
	}
	for _, pid := range descendants() {
		if info, _ := proc.Stat(pid); info.Group == g.id {
			_ = unix.Kill(pid, unix.SIGINT) // it may have just exited
		}
	}
}
