package harness

import (
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// EventKind tells events apart. More kinds may be added; ignore unknown ones.
type EventKind string

// The kinds of event, each with the fields that it sets.
const (
	// StepBegan sets Step: root, build, copy, lookup, restore, init, boot, job, snapshot, proof, suite, restart,
	// reset, stop or test.
	StepBegan EventKind = "began"
	// StepWaiting sets Step, Took and Text: what a slow step is waiting for.
	StepWaiting EventKind = "waiting"
	// StepEnded sets Step, Took, Err, and Text where there is something to show,
	// such as the root or the URL.
	StepEnded EventKind = "ended"
	// Notice sets Text: something that the user should know, and no failure. Step is test if it may explain
	// why tests failed.
	Notice EventKind = "notice"
	// Guarded sets Guard, once, before the first guarded process. Exceptions
	// lists what the policy grants inside the real home beyond the checkout.
	Guarded EventKind = "guarded"
	// Proved sets Paths, each time the paths endpoint passes the proof.
	Proved EventKind = "proved"
	// Violated sets Violation as soon as an app or a test commits it, once for each. Of a Go package only the first
	// few are announced; the run's error has them all.
	Violated EventKind = "violated"
	// WroteHome sets Files: what tests left in their scratch home, and so would have left in the real one.
	WroteHome EventKind = "wrote-home"
	// WroteCheckout sets Files: what tests created in the checkout and left there.
	WroteCheckout EventKind = "wrote-checkout"
	// Learned sets Violations at the end of a learning run: what the configured policy would have refused, with one
	// example for each setting that is needed. The harmful ones are not among them, but in the run's error.
	Learned EventKind = "learned"
	// Ignored sets Count: how many accesses of one command, or of one run of tests, `ignore` refused.
	Ignored EventKind = "ignored"
	// LookedInHome sets Files: the paths in the real home that were asked about, and that read as missing.
	LookedInHome EventKind = "looked-in-home"
	// NotPassed sets Names: the environment variables that Go tests asked for, that the caller has set, and that the
	// tests did not get.
	NotPassed EventKind = "not-passed"
	// ModulesNotRun sets Names: the directories of the repo's Go modules that have tests, of which none was run.
	ModulesNotRun EventKind = "modules-not-run"
	// RanTests says that a Go test ran, now or in a cached run. Of other runners that is not known.
	RanTests EventKind = "ran-tests"
	// RanNoTest says that go test passed without running a test, now or in a cached run, or that it showed every test
	// as skipped. Nothing was proven.
	RanNoTest EventKind = "ran-no-test"
	// Unguarded says that an app's suite starts without the guard, so that nothing is proven about it.
	Unguarded EventKind = "unguarded"
	// LogTail sets Text after a failure in a stack of several apps: the last lines of all their logs, in the order in
	// which they were written, each as "NAME | line".
	LogTail EventKind = "log-tail"
)

// Event is one piece of progress. The values of [Spec.Pass] are masked in it.
type Event struct {
	Kind EventKind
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
