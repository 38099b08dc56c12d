// Package interrupt cancels a context on a signal, or when a launcher exits.
// A launcher is a mage or go command that started this process. The package imports nothing of this repository.
package interrupt

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Error is the cause of a context that Watch cancelled.
type Error struct {
	Signal syscall.Signal
	// LauncherExited is set when no signal came, but a launcher exited. Signal is then HUP.
	LauncherExited bool
}

func (e *Error) Error() string {
	if e.LauncherExited {
		return "ended, because the mage or go command that started it is gone"
	}
	return fmt.Sprintf("ended by signal %d (%v)", int(e.Signal), e.Signal)
}

// MayBeCtrlC tells package command that the terminal may have sent the same signal to a suite.
func (e *Error) MayBeCtrlC() bool { return e.Signal == syscall.SIGINT }

// Code is the exit code that a shell would give.
func (e *Error) Code() int { return 128 + int(e.Signal) }

// Options changes what [Watch] reacts to.
type Options struct {
	// Parent is the pid of a launcher if the caller knows of one, else 0.
	Parent int
	// Detached is for a process that is meant to outlive its launchers.
	Detached bool
	// LeaveKeys is for a process that shares its terminal with a command. While the process is in the foreground, it
	// ignores INT and QUIT. They then come from the keyboard, so the command gets them too and may well survive them.
	LeaveKeys bool
}

// Watch returns a context that is cancelled on INT, TERM and HUP, and when a launcher exits. mage and go leave their
// child running when they are killed.
//
// Later signals change nothing, because `go tool` repeats a terminal's INT and the clean-up has a time limit.
// The function stop ends the watch, and returns the cause if there was one.
func Watch(ctx context.Context, o Options) (_ context.Context, stop func() *Error) {
	signals := make(chan os.Signal, 4)
	if o.LeaveKeys {
		signal.Notify(signals, syscall.SIGQUIT)
	}
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup
		signal.Notify(signals, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	stopped, result := make(chan struct{}), make(chan *Error, 1)
	go func() {
		cause := o.wait(signals, stopped)
		if cause != nil {
			cancel(cause)
		}
		result <- cause
	}()
	return ctx, func() *Error {
		signal.Stop(signals)
		close(stopped)
		defer cancel(nil)
		return <-result
	}
}

func (o Options) wait(signals chan os.Signal, stopped <-chan struct{}) *Error {
	var chain []int
	if !o.Detached {
		chain = launchers(o.Parent)
	}
	var tick <-chan time.Time
	if len(chain) > 0 {
		tick = time.Tick(100 * time.Millisecond)
	}
	for launchersAlive(chain) {
		select {
		case <-tick:
		case sig := <-signals:
			isKey := sig == syscall.SIGINT || sig == syscall.SIGQUIT
			if !o.LeaveKeys || !isKey || !inForeground() {
				return &Error{Signal: sig.(syscall.Signal)}
			}
		case <-stopped:
			// mage cancels its own context on INT, which can end the run first.
			if len(signals) == 0 {
				return nil
			}
		}
	}
	return &Error{Signal: syscall.SIGHUP, LauncherExited: true}
}

// SurviveClosedOutput makes a write to a closed stdout or stderr fail, where it
// would kill the process, until undo is called.
func SurviveClosedOutput() (undo func()) {
	// signal.Ignore would do too, but child processes would inherit it.
	unread := make(chan os.Signal, 1)
	signal.Notify(unread, syscall.SIGPIPE)
	return func() { signal.Stop(unread) }
}

// launchers lists the ancestors of this process, nearest first, up to one that is not mage or go.
// A shell does not count, because a run may outlive the shell that started it.
func launchers(parent int) []int {
	var chain []int
	pid := os.Getppid()
	if parent != 0 {
		chain, pid = []int{parent}, parentOf(parent)
	}
	for pid > 1 && isLauncher(commandLine(pid)) {
		chain, pid = append(chain, pid), parentOf(pid)
	}
	return chain
}

func isLauncher(args []string) bool {
	if len(args) == 0 {
		return false
	}
	name := filepath.Base(args[0])
	return name == "mage" || name == "go" && (slices.Contains(args, "tool") || slices.Contains(args, "run"))
}

// launchersAlive reports whether each launcher is still the parent of the one below it.
// Testing only that each pid exists would go wrong when a pid is reused.
func launchersAlive(chain []int) bool {
	pid := os.Getppid()
	for _, launcher := range chain {
		if pid != launcher {
			return pid == 0 // 0 means that /proc could not be read, not that the launcher exited.
		}
		pid = parentOf(launcher)
	}
	return true
}
