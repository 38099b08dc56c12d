package harnesstest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/stack"
)

// Database returns the DSN of a fresh copy of an app's database, or stops the test. The copy is dropped when the test
// ends, even if connections to it are open. See [harness.App.Database].
func Database(t testing.TB, app *harness.App) string {
	t.Helper()
	// Not the test's context, which has ended when a cleanup function runs.
	dsn, drop, err := app.Database(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(drop)
	return dsn
}

// Shared returns an app that all tests of this process share, or stops the test. It knows an app by its name.
//
// If the tests run against a stack that has an app of that name, as in a suite or with test.needs, Shared returns that
// app and ignores the rest of the spec. Otherwise the first call boots the spec, and the app stops when the process
// ends. A crash or a violation of that app fails each test that has asked for it and ends afterwards.
func Shared(t testing.TB, spec harness.Spec) *harness.App {
	t.Helper()
	app, err := appOfRun(spec.Name)
	if app != nil {
		return app // the run reports its failures
	}
	var shared *sharedApp
	if err == nil {
		shared, err = bootOnce(spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		t.Helper()
		if err := shared.app.Err(); err != nil {
			t.Error(err)
		}
		if err := shared.stack.CheckRoom(); err != nil && t.Failed() {
			t.Log(err)
		}
	})
	return shared.app
}

var attach = sync.OnceValues(harness.Attach)

// appOfRun returns nil if there is no run, or if it has no such app.
func appOfRun(name string) (*harness.App, error) {
	// Outside a run both are empty.
	// A shell that has evaluated `scratch env` leads to the developer's live stack, whose data tests must not touch.
	if os.Getenv("SCRATCH_CONTROL") == os.Getenv("SCRATCH_SHELL_CONTROL") {
		return nil, nil
	}
	app, err := attach()
	if err != nil || app.Name() == name {
		return app, err
	}
	return app.Need(name), nil
}

// sharedApps maps a name to its *sharedApp.
var sharedApps sync.Map

type sharedApp struct {
	settings string
	// boot sets the fields below it.
	boot  sync.Once
	app   *harness.App
	stack *stack.Stack
	err   error
}

func bootOnce(spec harness.Spec) (*sharedApp, error) {
	settings := settingsOf(spec)
	first, _ := sharedApps.LoadOrStore(spec.Name, &sharedApp{settings: settings})
	shared := first.(*sharedApp)
	if shared.settings != settings {
		const format = "another test has shared a different spec named %q; give each spec a name of its own"
		return nil, fmt.Errorf(format, spec.Name)
	}
	shared.boot.Do(func() {
		var app any
		app, shared.stack, shared.err = stack.StartForTests(spec)
		shared.app, _ = app.(*harness.App) // nil after an error
	})
	return shared, shared.err
}

// settingsOf describes all of a spec but its callbacks.
func settingsOf(spec harness.Spec) string {
	// These fields hide those of the spec that JSON cannot hold.
	settings := struct {
		harness.Spec
		Log, Progress, Runner struct{}
		Ready                 string
		Needs                 []string
	}{Spec: spec, Ready: spec.Ready.String()}
	for _, need := range spec.Needs {
		settings.Needs = append(settings.Needs, settingsOf(need))
	}
	text, _ := json.Marshal(settings) // the remaining fields are plain data
	return string(text)
}
