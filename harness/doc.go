// Package harness boots an app in a scratch root, away from the real home, and
// proves that it stayed there.
//
// [Start] returns an app that is ready and proven, or an error with nothing
// left behind. [With] scopes one to a function, [Run] to its suite, and
// harnesstest.Start to a test. Inside a suite, [Attach] finds the app.
//
// Failures are a [*ConfigError], [*IsolationError], [*AppError] or
// [*SuiteError], often several joined; tell them apart with errors.As, or
// reduce them with [ExitCode].
//
// Every process runs under a supervisor, which is a copy of the calling
// binary. The copy is taken over in an init function and never reaches main,
// but the init functions of other packages may run in it first.
package harness
