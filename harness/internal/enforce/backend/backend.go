// Package backend defines how a guard level is enforced. Packages seccomp, hook and landlock implement it, and package
// choose lists them.
//
// Of this repository it may import only guard, enforce/decision and fspath.
package backend

import (
	"os"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// A Backend enforces a policy at one level.
type Backend interface {
	// Level is the level that it enforces.
	Level() guard.Level
	// Probe finds out whether the mechanism works on this machine, and may add what it learns to the status.
	// Only an [*Unavailable] error lets a run go on at a lower level.
	Probe(status *guard.Status) error
	// Launch confines the calling thread and then calls start, which starts the program from that thread. The thread
	// is used for nothing else afterwards.
	Launch(c Config, start func() error) (Recorder, error)
}

// Unavailable says that this machine lacks a mechanism, as opposed to a probe that failed.
type Unavailable struct{ Reason string }

func (u *Unavailable) Error() string { return u.Reason }

// Config is what a back end needs to guard one process tree.
type Config struct {
	Policy *decision.Policy
	Status guard.Status
	// User is the account that the program runs as, or nil for this process's.
	User *User
	// Stdio are the program's standard files, which it may open again by name.
	Stdio [3]*os.File

	// OnViolation is called once for each distinct violation, before the blocked call returns.
	OnViolation func(guard.Violation)
	// OnListen is called when the program is allowed to listen on a socket.
	OnListen func()
	// OnFailure is called if the back end can no longer guard the tree, which must then be ended.
	OnFailure func(error)
}

// User is an account, by number.
type User struct {
	UID, GID int
	Groups   []int
}

// A Recorder holds what a back end has seen of a tree.
type Recorder interface {
	// Findings includes every call that has been answered so far.
	Findings() Findings
	// End says that the tree is gone. Some violations are known only then. An error means that calls may have gone
	// unjudged, and fails the run.
	End() error
}

// Findings holds what a back end has seen. The fields of the same names in command.Result explain each one.
type Findings struct {
	Violations   []guard.Violation
	Omitted      int
	Touched      map[string]bool
	External     bool
	UsedPeers    bool
	GoTests      []string
	Noted        []guard.Violation
	Ignored      []guard.Violation
	IgnoredCount int
	Looks        []guard.Written
	Written      []guard.Written
}

// Findings makes an empty Findings the Recorder of a back end that sees nothing.
func (f Findings) Findings() Findings { return f }

// End does nothing.
func (Findings) End() error { return nil }

// Env is the back end of level env. It works everywhere, because it blocks nothing.
type Env struct{}

// Level implements [Backend].
func (Env) Level() guard.Level { return guard.Env }

// Probe implements [Backend].
func (Env) Probe(*guard.Status) error { return nil }

// Launch implements [Backend].
func (Env) Launch(_ Config, start func() error) (Recorder, error) { return Findings{}, start() }
