package harness_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// servePaths makes a fake app answer on its port with one state path, which the returned value holds.
func servePaths(t *testing.T, f *fakes, name string) *atomic.Value {
	t.Helper()
	path := new(atomic.Value)
	f.acts[name] = func(p *fake) {
		path.Store(p.env("SCRATCH_ROOT"))
		listener, err := net.Listen("tcp", "127.0.0.1:"+p.env("PORT"))
		if !assert.NoError(t, err) {
			p.exit(1)
			return
		}
		defer listener.Close()
		go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { //nolint:errcheck
			_ = json.NewEncoder(w).Encode(map[string]any{"data": path.Load()})
		}))
		p.say("up")
		<-p.Done()
	}
	return path
}

func TestStopAndWithMakeTheSameLastProof(t *testing.T) {
	type scope func(*testing.T, harness.Spec, func()) error
	with := func(t *testing.T, spec harness.Spec, use func()) error {
		return harness.With(t.Context(), spec, func(*harness.App) error { use(); return nil })
	}
	stop := func(t *testing.T, spec harness.Spec, use func()) error {
		app := start(t, spec)
		use()
		// A test's context has ended when its clean-up calls Stop.
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		return app.Stop(ended)
	}
	for name, run := range map[string]scope{"With": with, "Stop": stop} {
		for _, strays := range []string{"web", "db", "nobody"} {
			t.Run(name+"/"+strays, func(t *testing.T) {
				t.Parallel()
				f, outside := newFakeRunner(), fspath.Resolve(t.TempDir())
				paths := map[string]*atomic.Value{"web": servePaths(t, f, "web"), "db": servePaths(t, f, "db")}
				spec := f.spec("web", f.spec("db"))
				spec.Base, spec.Paths, spec.Needs[0].Paths = t.TempDir(), "/paths", "/paths"
				spec.Repo = t.TempDir()
				err := run(t, spec, func() {
					if path := paths[strays]; path != nil {
						path.Store(outside)
					}
				})
				if strays == "nobody" {
					assert.NoError(t, err)
					return
				}
				var isolation *harness.IsolationError
				require.ErrorAs(t, err, &isolation)
				assert.Equal(t, strays, isolation.App)
				assert.ErrorContains(t, err, outside)
			})
		}
	}
}

func TestAResetDoesNotHideAPathThatStrayed(t *testing.T) {
	f, outside := newFakes(t), fspath.Resolve(t.TempDir())
	path, spec := servePaths(t, f, "web"), f.spec("web")
	spec.Paths, spec.Reset = "/paths", []string{"clear"}
	f.acts["clear"] = func(p *fake) {
		path.Store(p.env("SCRATCH_ROOT"))
		p.exit(0)
	}
	app := start(t, spec)
	path.Store(outside)
	require.NoError(t, app.Reset(t.Context()))
	assert.Equal(t, 3, harness.ExitCode(app.Err()))
	assert.ErrorContains(t, app.Err(), outside)
}
