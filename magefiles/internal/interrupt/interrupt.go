// Package interrupt cancels a context on a signal, or when a launcher exits.
// A launcher is a mage or go command that started this process.
package interrupt

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Error is the cause of a context that Watch ended.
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

// Watch returns a context that ends on INT, TERM and HUP, and when a mage or go
// command above this process exits: they leave their child running. Parent is
// the pid of such a launcher if the caller knows of one, else 0.
//
// Later signals change nothing, as `go tool` repeats a terminal's INT and the
// clean-up has a time limit. The function stop ends the watch, and returns the cause if there was one.
func Watch(ctx context.Context, parent int) (_ context.Context, stop func() *Error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup
		signal.Notify(signals, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	stopped, result := make(chan struct{}), make(chan *Error, 1)
	go func() {
		cause := wait(signals, launchers(parent), stopped)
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

func wait(signals chan os.Signal, chain []int, stopped <-chan struct{}) *Error {
	var tick <-chan time.Time
	if len(chain) > 0 {
		tick = time.Tick(100 * time.Millisecond)
	}
	for launchersAlive(chain) {
		select {
		case <-tick:
		case sig := <-signals:
			return &Error{Signal: sig.(syscall.Signal)}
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
