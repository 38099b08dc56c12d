// Package command starts every process that the toolkit runs.
//
// [Supervised] runs each command under a supervisor of its own. The supervisor is a copy of the running binary that
// ends the command's whole process tree when it is told to, or when the caller dies in any way. The supervisor also
// runs the guard.
//
// It may import guard, and the internal packages in enforce, process and files. It may not import harness.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/choose"
)

// Cmd describes a process tree to start. Only Args is required.
type Cmd struct {
	// Args starts with the program, which is looked up along the PATH in Env.
	Args []string
	// Dir is the working directory. Default: the caller's.
	Dir string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	// Stdin, Stdout and Stderr are handed over as they are. Default: the null device.
	Stdin, Stdout, Stderr *os.File

	// StopSignal asks the tree to stop. Default: TERM.
	StopSignal syscall.Signal
	// StopGrace is the time between that signal and KILL. Default: 3 seconds.
	StopGrace time.Duration
	// StopsChildren is for a program that ends its children in its own order. They get StopSignal only
	// once it has exited. Those of any other Daemon get it after a second at most.
	StopsChildren bool
	// Daemon keeps the tree running after the program has exited with 0, for as long as a descendant lives. Otherwise
	// the processes that the program leaves are ended.
	Daemon bool
	// Terminal lets the program use the caller's controlling terminal, on Linux. The program can then open /dev/tty,
	// and gets Ctrl-C and Ctrl-Z. With or without Terminal, the tree is suspended while the caller is suspended.
	Terminal bool
	// OwnGroup keeps such a program out of the caller's process group, so that its `kill 0` reaches nothing else.
	// A program without a Policy always has a group of its own.
	OwnGroup bool
	// User is the account to run as. Default: the caller's.
	User *User

	// Policy is enforced at the level of Guard. Default: the tree is unguarded.
	Policy *guard.Policy
	Guard  guard.Status
	// OnViolation is called for each distinct violation at once, even if Start then fails. It must not wait for the
	// Process.
	OnViolation func(guard.Violation)

	// Tag marks the tree as part of a scratch root, so that a sweep can find it.
	Tag uint64
	// Hold is kept open until the tree is gone. The tree does not inherit it.
	Hold *os.File
	// Detached starts one process without a supervisor, which outlives the
	// caller. Only Args, Dir, Env and the three files apply, and Stop kills it.
	Detached bool
}

// User is an account, by number.
type User struct {
	UID, GID int
	Groups   []int
}

// Runner starts processes. Replace it to watch or fake them in a test.
type Runner interface {
	// Start returns once the program runs. The context bounds only the start.
	Start(ctx context.Context, cmd Cmd) (Process, error)
}

// Process is a running tree.
type Process interface {
	// PID is the process below which the whole tree lives, or 0 if that is unknown.
	PID() int
	// Signal sends a signal to the program alone.
	Signal(sig syscall.Signal)
	// Stop ends the tree and returns when it is gone, in bounded time. It may be called twice.
	Stop()
	// Done is closed when the tree is gone.
	Done() <-chan struct{}
	// Result is complete after Done. Before Done it holds every violation so far.
	Result() Result
}

// Result is how a tree ended.
type Result struct {
	// Code is the program's exit code, or 128+n if Signal n ended it.
	Code   int
	Signal syscall.Signal
	// Stopped is set if Stop was called before the program ended by itself.
	Stopped bool
	// Leftovers holds the command line of each process that the program left running.
	Leftovers []string
	// Failure is set if supervision itself failed. The run then proves nothing.
	Failure string

	// Violations are distinct. Omitted counts the blocked calls that did not fit into that list.
	Violations []guard.Violation
	Omitted    int
	// Noted holds what a learning run permitted and the configured policy would refuse.
	Noted []guard.Violation
	// Ignored holds the first few accesses that the user's `ignore` blocked. Only Op and Target are set.
	// IgnoredCount counts them all.
	Ignored      []guard.Violation
	IgnoredCount int
	// Looks holds the paths in the real home that stat, access or readlink asked about, and that read as missing.
	Looks []guard.Written
	// Written holds what tests wrote in their scratch home or created in the checkout, by absolute path. Some of it
	// may have been removed again.
	Written []guard.Written
	// Touched holds the paths that the tree used in the policy's Watch directories: true if opened, false if only
	// looked at. External is set if the tree used something else that the test cache cannot see.
	Touched  map[string]bool
	External bool
	// UsedPeers is set if the tree connected to, sent to, signalled, or wrote in the root of another app of its stack.
	// Such a use does not set External.
	UsedPeers bool
	// GoTests holds the working directories in which the tree started a Go test binary, which is a program whose name
	// ends in .test. It is sorted, and is filled only for a policy for tests at level kernel.
	GoTests []string
}

// Err describes anything but an exit with 0. It does not count violations.
func (r Result) Err() error {
	switch {
	case r.Failure != "":
		return errors.New(r.Failure)
	case r.Signal != 0:
		return fmt.Errorf("ended by signal %d (%v)", int(r.Signal), r.Signal)
	case r.Code != 0:
		return fmt.Errorf("exit code %d", r.Code)
	}
	return nil
}

// Choose finds a guard level by trying it. Auto means the level in SCRATCH_GUARD, or else the strongest that this
// machine has, however weak: call [guard.Status.CheckAccepted] before you rely on it. A named level that is not
// available is an error, and so is a trial that fails for any other reason than a missing mechanism. Auto never gives
// Hook, which works only in a test runner that package safetest has prepared.
func Choose(ctx context.Context, want guard.Level) (guard.Status, error) {
	return choose.Level(ctx, choose.Request{Level: want, Trusted: true})
}

// ParseSignal reads a name such as INT or SIGINT. The empty string is TERM.
func ParseSignal(name string) (syscall.Signal, error) {
	if name == "" {
		return syscall.SIGTERM, nil
	}
	if sig := signalNumber("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")); sig != 0 {
		return sig, nil
	}
	return 0, fmt.Errorf("%q is not a signal; use a name such as TERM, INT, QUIT, HUP or KILL", name)
}
