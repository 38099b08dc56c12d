package harness_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
)

func withSuites(spec harness.Spec, names ...string) harness.Spec {
	for _, name := range names {
		spec.Suites = append(spec.Suites, harness.Suite{Name: name, Run: []string{name}, Unguarded: true})
	}
	return spec
}

func TestAllSuitesRunInOrderWithAResetBetweenThem(t *testing.T) {
	f := newFakes(t)
	spec := withSuites(f.spec("web"), "api", "ui")
	spec.Artifacts, spec.ArtifactsDir = []string{"**/*.out"}, t.TempDir()
	f.acts["api"] = func(p *fake) {
		assert.NoError(t, os.WriteFile(p.env("SCRATCH_ROOT")+"/tmp/api.out", nil, 0o600))
		p.exit(1)
	}
	f.acts["ui"] = func(p *fake) {
		assert.NoFileExists(t, p.env("SCRATCH_ROOT")+"/tmp/api.out")
		p.exit(0)
	}
	err := harness.Run(t.Context(), spec, harness.SuiteOptions{})
	assert.EqualError(t, err, "web: the suite api failed: exit code 1")
	assert.Equal(t, []string{"start web", "start api", "stop web", "start web", "start ui", "stop web"}, f.happened())
	assert.FileExists(t, filepath.Join(spec.ArtifactsDir, "web", "web", "tmp", "api.out"))
	assertNoRoots(t)
}

func TestARunPicksItsSuite(t *testing.T) {
	f := newFakes(t)
	spec := withSuites(f.spec("web"), "api", "ui")
	err := harness.Run(t.Context(), spec, harness.SuiteOptions{Args: []string{"-v"}})
	assert.ErrorContains(t, err, "run one of web:api, web:ui")
	assert.Empty(t, f.happened())

	require.NoError(t, harness.Run(t.Context(), spec, harness.SuiteOptions{Name: "ui", Args: []string{"-v"}}))
	assert.Equal(t, []string{"ui", "-v"}, f.process("ui").cmd.Args)
	spec = withSuites(spec, "smoke")
	spec.Suites[2].Name = ""
	require.NoError(t, harness.Run(t.Context(), spec, harness.SuiteOptions{}))
	assert.Equal(t, []string{"start web", "start ui", "stop web", "start web", "start smoke", "stop web"}, f.happened())
}

func TestACrashEndsAllSuites(t *testing.T) {
	f := newFakes(t)
	f.acts["api"] = func(*fake) { f.process("web").exit(1) }
	err := harness.Run(t.Context(), withSuites(f.spec("web"), "api", "ui"), harness.SuiteOptions{})
	assert.Equal(t, 4, harness.ExitCode(err))
	assert.Equal(t, []string{"start web", "start api", "stop api"}, f.happened())
}

func TestSuitesRunAgainstAnAttachedApp(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // an isolated suite looks for toolchains, which may lie in the real home
	f := newFakes(t)
	spec := withSuites(f.spec("web", f.spec("api", f.spec("db"))), "guarded", "plain")
	spec.Env = map[string]string{"DATABASE": "db:$DB_PORT"}
	spec.Suites[0] = harness.Suite{Name: "guarded", Run: []string{os.Args[0]}} // the guard needs a program that exists
	started := start(t, spec)
	t.Setenv("SCRATCH_CONTROL", started.Control())
	app, err := harness.Attach()
	require.NoError(t, err)

	assert.Equal(t, []*harness.App{app.Need("db")}, app.Need("api").Needs())

	var tail string
	spec.Progress = func(e harness.Event) {
		if e.Kind == harness.LogTail {
			tail = e.Text
		}
	}
	f.acts["plain"] = func(p *fake) { f.process("db").say("no such table"); p.exit(1) }
	assert.Equal(t, 1, harness.ExitCode(app.RunSuite(t.Context(), spec, harness.SuiteOptions{})))
	assert.Contains(t, tail, "db  | no such table")
	guarded, web := f.process(os.Args[0]), f.process("web")
	require.NotNil(t, guarded)
	assert.Equal(t, web.env("DATABASE"), guarded.env("DATABASE"))
	assert.Equal(t, web.cmd.Tag, guarded.cmd.Tag)
	assert.Contains(t, guarded.cmd.Policy.Peers, started.Need("db").Port())
	require.NoError(t, started.Err(), "the stack stays up")

	spec.Needs = append(spec.Needs, f.spec("cache"))
	assert.ErrorContains(t, app.RunSuite(t.Context(), spec, harness.SuiteOptions{}), `has no app "cache"`)
	spec.Display = true
	assert.ErrorContains(t, app.RunSuite(t.Context(), spec, harness.SuiteOptions{}), "has no display")
}

func TestNoAppStaysUpWhileAResetMakesASnapshot(t *testing.T) {
	f, seed := newFakes(t), filepath.Join(t.TempDir(), "seed")
	require.NoError(t, os.WriteFile(seed, []byte("old"), 0o600))
	spec := f.spec("web", f.spec("db"))
	spec.Reset, spec.Needs[0].Snapshot = []string{"clear"}, &harness.Snapshot{Inputs: []string{seed}}
	app := start(t, spec)
	require.NoError(t, app.Reset(t.Context()))
	assert.NotContains(t, f.happened(), "stop web")

	require.NoError(t, os.WriteFile(seed, []byte("newer"), 0o600))
	require.NoError(t, app.Reset(t.Context()))
	assert.Contains(t, f.happened(), "stop web")
}

// The socket is that of a detached stack in which someone clears a crash as soon as it has happened.
func TestASuiteThatACrashCutShortNeverPasses(t *testing.T) {
	f := newFakes(t)
	t.Chdir(t.TempDir()) // the whole path may be too long for a socket
	listener, err := net.Listen("unix", "s")
	require.NoError(t, err)
	crash := make(chan struct{}, 1)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/died" {
			select {
			case <-crash:
			case <-r.Context().Done():
			}
		}
		fmt.Fprint(w, `{"name": "web", "control": "s"}`)
	})}
	go server.Serve(listener) //nolint:errcheck // until Close
	defer func() { assert.NoError(t, server.Close()) }()
	t.Setenv("SCRATCH_CONTROL", "s")
	app, err := harness.Attach()
	require.NoError(t, err)

	spec := withSuites(f.spec("web"), "api")
	f.acts["api"] = func(*fake) { crash <- struct{}{} }
	assert.Equal(t, 4, harness.ExitCode(app.RunSuite(t.Context(), spec, harness.SuiteOptions{})))
	f.acts["api"] = func(p *fake) { p.exit(1) }
	assert.Equal(t, 1, harness.ExitCode(app.RunSuite(t.Context(), spec, harness.SuiteOptions{})), "it runs again")
}
