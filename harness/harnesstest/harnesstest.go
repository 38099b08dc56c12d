// Package harnesstest ties an app to a test.
package harnesstest

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
)

// errFailed tells the harness that the test failed, for harness.KeepFailed.
var errFailed = errors.New("the test failed")

// Start boots an app or stops the test. When the test ends, the app is proven
// again and stopped; a violation or a crash then fails the test, and a test
// that has failed logs the end of the app's output.
func Start(t testing.TB, spec harness.Spec) *harness.App {
	t.Helper()
	if spec.Progress == nil {
		spec.Progress = func(e harness.Event) {
			if e.Kind == harness.Notice {
				t.Logf("%s: %s", e.App, e.Text)
			} else if e.Kind == harness.LogTail {
				t.Logf("%s: log tail of the stack:\n%s", e.App, e.Text)
			} else if e.Kind == harness.Guarded && e.Guard.Why != "" {
				t.Logf("%s: guard: %s (%s)", e.App, e.Guard.Level, e.Guard.Why)
			}
		}
	}
	started, testErr, result := make(chan *harness.App), make(chan error), make(chan error)
	go func() {
		// Not the test's context, which ends before the last proof.
		result <- harness.With(context.Background(), spec, func(app *harness.App) error {
			started <- app
			return <-testErr
		})
	}()
	var app *harness.App
	select {
	case err := <-result:
		t.Fatal(err)
	case app = <-started:
	}
	t.Cleanup(func() {
		t.Helper()
		var failed error
		if t.Failed() {
			failed = errFailed
			logTail(t, app)
		}
		testErr <- failed
		// The test's own failure needs no second report.
		if err := <-result; err != nil && err.Error() != errFailed.Error() {
			t.Error(err)
		}
	})
	return app
}

func logTail(t testing.TB, app *harness.App) {
	t.Helper()
	f, err := os.Open(app.LogPath())
	if err != nil {
		return // the test has stopped the app itself
	}
	defer f.Close()
	if tail := (logfile.File{File: f}).Tail(0); tail != "" {
		t.Logf("%s: log tail:\n%s", app.Name(), tail)
	}
}
