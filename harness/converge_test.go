package harness_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/ports"
)

// hold holds a live stack until the test ends. The stack converges to the spec that was last stored.
func hold(t *testing.T, first harness.Spec) (_ *harness.App, store func(harness.Spec)) {
	t.Helper()
	repo, latest := t.TempDir(), new(atomic.Pointer[harness.Spec])
	store = func(spec harness.Spec) {
		spec.Repo = repo
		latest.Store(&spec)
	}
	store(first)
	ready, ended := make(chan *harness.App, 1), make(chan error, 1)
	go func() {
		ended <- harness.Up(t.Context(), *latest.Load(), harness.UpOptions{
			Ready:  func(app *harness.App) { ready <- app },
			Reload: func([]string) (harness.Spec, error) { return *latest.Load(), nil },
		})
		close(ready)
	}()
	t.Cleanup(func() { <-ended })
	app := <-ready
	require.NotNil(t, app)
	return app, store
}

func TestAStackConvergesWhileOthersUseIt(t *testing.T) {
	f := newFakes(t)
	app, store := hold(t, f.spec("web", f.spec("db")))
	t.Setenv("SCRATCH_CONTROL", app.Control())
	attached, err := harness.Attach()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var users sync.WaitGroup
	defer users.Wait()
	defer cancel()
	users.Go(func() {
		for ctx.Err() == nil {
			for _, one := range append(app.Needs(), app) {
				_, _ = one.Env(ctx) // the app may have been removed
				assert.NoError(t, one.Err())
			}
		}
	})
	root := app.Root()
	for round := range 10 {
		spec := f.spec("web", f.spec("db"), f.spec("cache"+strconv.Itoa(round/2)))
		spec.Env = map[string]string{"ROUND": strconv.Itoa(round)}
		store(spec)
		require.NoError(t, attached.Converge(ctx, harness.ConvergeOptions{Reset: round%3 == 2}))
		assert.Equal(t, strconv.Itoa(round), f.process("web").env("ROUND"))
		assert.Len(t, attached.Needs(), 2)
		assert.Equal(t, root, app.Root())
	}
}

func TestConvergingForgetsNoViolation(t *testing.T) {
	f := newFakes(t)
	app, store := hold(t, f.spec("web", f.spec("db")))
	f.process("db").violate("/of/a/removed/app")
	f.process("web").violate("/of/a/restarted/app")
	store(f.spec("web"))
	require.NoError(t, app.Converge(t.Context(), harness.ConvergeOptions{}))
	assert.Empty(t, app.Needs())
	assert.ErrorContains(t, app.Err(), "/of/a/removed/app")
	assert.ErrorContains(t, app.Err(), "/of/a/restarted/app")
}

func TestAnAppMovesToThePortThatIsNowRegisteredForIt(t *testing.T) {
	f := newFakes(t)
	app, _ := hold(t, f.spec("web"))
	free, err := new(ports.Registry).Lease(t.Context(), ports.Request{Name: "free"})
	require.NoError(t, errors.Join(err, free.Release()))
	env, err := app.Env(t.Context())
	require.NoError(t, err)
	entry := "web: " + strconv.Itoa(free.Port)
	require.NoError(t, os.WriteFile(filepath.Join(env["SCRATCH_REPO"], "dev-ports.yaml"), []byte(entry), 0o600))
	before := app.Port()
	require.NoError(t, app.Converge(t.Context(), harness.ConvergeOptions{}))
	assert.NotEqual(t, before, app.Port())
	assert.Equal(t, strconv.Itoa(app.Port()), f.process("web").env("PORT"))
}
