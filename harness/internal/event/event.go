// Package event defines what a run reports: its events, its timed steps, and the four errors with which it can fail.
// Package harness shows these types to users under the same names.
//
// Of the packages that run a stack it imports none.
package event

import (
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// Kind tells events apart. More kinds may be added; ignore unknown ones.
type Kind string

// The kinds of event. Package harness says which fields each one sets.
const (
	StepBegan     Kind = "began"
	StepWaiting   Kind = "waiting"
	StepEnded     Kind = "ended"
	Notice        Kind = "notice"
	Guarded       Kind = "guarded"
	Proved        Kind = "proved"
	Violated      Kind = "violated"
	WroteHome     Kind = "wrote-home"
	WroteCheckout Kind = "wrote-checkout"
	Learned       Kind = "learned"
	Ignored       Kind = "ignored"
	LookedInHome  Kind = "looked-in-home"
	NotPassed     Kind = "not-passed"
	ModulesNotRun Kind = "modules-not-run"
	NeedsUnused   Kind = "needs-unused"
	RanTests      Kind = "ran-tests"
	RanNoTest     Kind = "ran-no-test"
	Unguarded     Kind = "unguarded"
	LogTail       Kind = "log-tail"
)

// Event is one piece of progress. The values of `pass` are masked in it.
type Event struct {
	Kind Kind
	// App is the name of the app or test suite; it is empty for Go tests.
	App string
	// Suite is set for the events of an app's suite, as in guard.Violation.
	Suite      string
	Step       string
	Text       string
	Took       time.Duration
	Err        error
	Guard      guard.Status
	Exceptions []string
	Paths      []StatePath
	Violation  guard.Violation
	// Policy is set with Guard for a run of tests.
	Policy     guard.Strictness
	Files      []guard.Written
	Violations []guard.Violation
	Count      int
	Names      []string
}

// StatePath is a path that an app reported and the proof accepted.
type StatePath struct {
	// Key is its place in the reply, such as "backups" or "db.files[0]".
	Key string `json:"key"`
	// Path has every link resolved.
	Path string `json:"path"`
	// In is "scratch root", "shared home" or "given root".
	In string `json:"in"`
}
