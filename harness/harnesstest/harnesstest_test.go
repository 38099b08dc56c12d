//go:build integration && linux

package harnesstest_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/harnesstest"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// recorder stands in for a test that is meant to fail.
type recorder struct {
	testing.TB
	errors, logs []string
	cleanup      func()
}

func (r *recorder) Cleanup(f func())  { r.cleanup = f }
func (r *recorder) Failed() bool      { return len(r.errors) > 0 }
func (r *recorder) Error(args ...any) { r.errors = append(r.errors, fmt.Sprint(args...)) }
func (r *recorder) Fatal(args ...any) { r.Error(args...); runtime.Goexit() }
func (r *recorder) Logf(format string, args ...any) {
	r.logs = append(r.logs, fmt.Sprintf(format, args...))
}

// play runs a shell script as the app of a test, and counts the roots that are kept.
func play(t *testing.T, script string, test func(*recorder, *harness.App)) (r *recorder, kept int) {
	t.Setenv("SCRATCH_BASE", t.TempDir())
	t.Setenv("SCRATCH_KEEP", "failed")
	r = &recorder{TB: t, cleanup: func() {}}
	var running sync.WaitGroup
	running.Go(func() {
		spec := harness.Spec{Name: "web", Run: []string{"sh", "-c", script}, Ready: ready.Log("up")}
		test(r, harnesstest.Start(r, spec))
	})
	running.Wait()
	r.cleanup()
	roots, err := harness.List()
	require.NoError(t, err)
	return r, len(roots)
}

const stays = "echo up; exec sleep 3600"

func TestAPassingTestLeavesNothing(t *testing.T) {
	for _, test := range []func(*recorder, *harness.App){
		func(_ *recorder, app *harness.App) { assert.DirExists(t, app.Root()) },
		func(_ *recorder, app *harness.App) { assert.NoError(t, app.Stop(t.Context())) },
	} {
		r, kept := play(t, stays, test)
		assert.Empty(t, r.errors)
		assert.Zero(t, kept)
	}
}

func TestAFailedTestShowsTheLogAndCountsAsAFailedRun(t *testing.T) {
	r, kept := play(t, stays, func(r *recorder, _ *harness.App) { r.Error("wrong answer") })
	assert.Equal(t, []string{"wrong answer"}, r.errors)
	assert.Contains(t, r.logs, "web: log tail:\nup")
	assert.Equal(t, 1, kept)
}

func TestAFailedBootStopsTheTest(t *testing.T) {
	r, _ := play(t, "echo broken; exit 1", func(*recorder, *harness.App) { t.Error("the test went on") })
	assert.Contains(t, strings.Join(r.errors, ""), "| broken")
}

func TestAnAppThatDiesFailsATestThatPassed(t *testing.T) {
	r, _ := play(t, `echo up; while [ ! -e "$HOME/../die" ]; do sleep 0.02; done`, func(_ *recorder, app *harness.App) {
		assert.NoError(t, os.WriteFile(app.Path("die"), nil, 0o644))
		<-app.Died()
	})
	assert.Contains(t, strings.Join(r.errors, ""), "died while it was in use")
}
