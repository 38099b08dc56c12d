package harness

import (
	"github.com/scratchkit/scratchkit/harness/internal/event"
)

// Event is one piece of progress, as [Spec.Progress] receives it. Its Kind says which other fields are set.
type Event = event.Event

// EventKind tells events apart. More kinds may be added; ignore unknown ones.
type EventKind = event.Kind

// StatePath is a path that an app reported and the proof accepted.
type StatePath = event.StatePath

// The kinds of event, each with the fields that it sets.
const (
	// StepBegan sets Step: root, build, copy, lookup, restore, init, boot, job, snapshot, proof, suite, restart,
	// reset, stop or test.
	StepBegan = event.StepBegan
	// StepWaiting sets Step, Took and Text: what a slow step is waiting for.
	StepWaiting = event.StepWaiting
	// StepEnded sets Step, Took, Err, and Text where there is something to show,
	// such as the root or the URL.
	StepEnded = event.StepEnded
	// Notice sets Text: something that the user should know, and no failure. Step is test if it may explain
	// why tests failed.
	Notice = event.Notice
	// Guarded sets Guard, once, before the first guarded process. Exceptions
	// lists what the policy grants inside the real home beyond the checkout.
	Guarded = event.Guarded
	// Proved sets Paths, each time the paths endpoint passes the proof.
	Proved = event.Proved
	// Violated sets Violation as soon as an app or a test commits it, once for each. Of a Go package only the first
	// few are announced; the run's error has them all.
	Violated = event.Violated
	// WroteHome sets Files: what tests left in their scratch home, and so would have left in the real one.
	WroteHome = event.WroteHome
	// WroteCheckout sets Files: what tests created in the checkout and left there.
	WroteCheckout = event.WroteCheckout
	// Learned sets Violations at the end of a learning run: what the configured policy would have refused, with one
	// example for each setting that is needed. The harmful ones are not among them, but in the run's error.
	Learned = event.Learned
	// Ignored sets Count: how many accesses of one command, or of one run of tests, `ignore` refused.
	Ignored = event.Ignored
	// LookedInHome sets Files: the paths in the real home that were asked about, and that read as missing.
	LookedInHome = event.LookedInHome
	// NotPassed sets Names: the environment variables that Go tests asked for, that the caller has set, and that the
	// tests did not get.
	NotPassed = event.NotPassed
	// ModulesNotRun sets Names: the directories of the repo's Go modules that have tests, of which none was run.
	ModulesNotRun = event.ModulesNotRun
	// NeedsUnused says that no Go test of a pass connected to a server that it needs, now or in a cached run.
	NeedsUnused = event.NeedsUnused
	// RanTests says that a Go test ran, now or in a cached run. Of other runners that is not known.
	RanTests = event.RanTests
	// RanNoTest says that go test passed without running a test, now or in a cached run, or that it showed every test
	// as skipped. Nothing was proven.
	RanNoTest = event.RanNoTest
	// Unguarded says that an app's suite starts without the guard, so that nothing is proven about it.
	Unguarded = event.Unguarded
	// LogTail sets Text after a failure in a stack of several apps: the last lines of all their logs, in the order in
	// which they were written, each as "NAME | line".
	LogTail = event.LogTail
)

// ConfigError is a spec, variable or argument that is not valid. App and Key say which setting, and Err why.
type ConfigError = event.ConfigError

// IsolationError is state that reached, or would have reached, outside its roots. It has the Problems of the proof,
// and the Violations that the guard blocked.
type IsolationError = event.IsolationError

// AppError is a build, a boot or an app that failed. It names the App and the Step, and has a LogTail.
type AppError = event.AppError

// SuiteError is a suite, or a run of tests, that failed. Its LogTail is what the app wrote meanwhile.
type SuiteError = event.SuiteError

// ExitCode maps an error, which may join several, to the exit code of a run:
// 0 for nil, else 3 for an IsolationError, 2 for a ConfigError, 4 for an
// AppError and 1 for anything else, in that order.
func ExitCode(err error) int { return event.ExitCode(err) }
