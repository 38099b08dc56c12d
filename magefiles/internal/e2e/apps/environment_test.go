//go:build integration && linux

package apps

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestTheAppGetsABuiltEnvironmentAndAnUnguardedSuiteTheCallers(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Env["CLOUD_TOKEN"], w.Env["RUST_LOG"], w.Env["XDG_CONFIG_HOME"] = "secret", "debug", w.Path("~/.config")
		w.Write("scratch.yaml", `prefix: ACME
apps:
  web:
    init: [[sh, -c, "env > $SCRATCH_ROOT/env"]]
    run: testapp
    ports: [admin-ui]
    pass: [RUST_LOG]
    homes: {user-data: scratch, tmp: scratch}
    env: {ADMIN: "127.0.0.1:$PORT_ADMIN_UI"}
    suite: {isolate: false}
`)
		r := suite(w, `cat "$SCRATCH_ROOT/env"; echo "SUITE=$CLOUD_TOKEN $HOME $SCRATCH_PORT $SCRATCH_PORT_ADMIN_UI"`).
			Expect(0)
		env := map[string]string{}
		for line := range strings.Lines(r.Stdout) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			env[name] = value
		}
		root := env["SCRATCH_ROOT"]
		require.Contains(t, root, w.Base+"/web-")
		for _, name := range []string{
			"HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "APPDATA", "SCRATCH_BUILD", "ACME_USER_DATA_DIR",
		} {
			assert.Contains(t, env[name], root+"/", name)
		}
		assert.Equal(t, root, env["ACME_ROOT"])
		assert.NotEqual(t, env["TMPDIR"], env["ACME_TMP_DIR"])
		assert.Equal(t, "debug", env["RUST_LOG"])
		assert.Equal(t, "127.0.0.1:"+env["PORT_ADMIN_UI"], env["ADMIN"])
		assert.NotContains(t, env, "CLOUD_TOKEN")
		assert.Equal(t, "secret "+w.Home+" "+env["PORT"]+" "+env["PORT_ADMIN_UI"], env["SUITE"])
	})
}

func TestArgumentsReachTheSuiteAsTheyAre(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		app(w, "run: testapp", `suite: printf "[%s]"`)
		r := w.Scratch("run", "web", "--", "a b", "$HOME", "$$", "$SCRATCH_REPO/x").Expect(0)
		assert.Equal(t, "[a b][$HOME][$$]["+w.Checkout+"/x]", r.Stdout)

		app(w, "run: testapp")
		w.Scratch("run", "web").Expect(2, "no suite").Lacks("web: root")
	})
}

func TestAFixtureCannotLeadACopyOrAHomeOutOfTheRoot(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Symlink(w.Path("~/.fleet"), "fixture/out")
		w.Symlink(w.Path("~/notes.txt"), "fixture/notes")
		w.Write("file", "new")
		for _, line := range []string{
			"templates: {data/out/x: file}", "templates: {data/notes: file}", "homes: {a: ./data/out/new}",
		} {
			app(w, "run: testapp", "fixtures: {data: fixture}", line)
			before := w.Snapshot()
			suite(w, "true").Expect(2, "scratch.yaml:5", "leads through a link")
			w.AssertUnchanged(before)
		}
		w.AssertNothingLeft()
	})
}

func TestAViolationEndsWhateverStepItHappensIn(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		target := w.Path("~/leak")
		w.Write("leak.sh", "#!/bin/sh\ntouch "+target+"\ntest -e "+target+" || exec sleep 3600\nexec \"$@\"\n")
		for name, c := range map[string]struct {
			lines []string
			suite string
		}{
			"init":  {[]string{"init: [./leak.sh true]", "run: testapp"}, "true"},
			"run":   {[]string{"run: ./leak.sh testapp", "ready: {timeout: 1h}"}, "true"},
			"probe": {[]string{"run: testapp", "ready: {command: ./leak.sh true, timeout: 1h}"}, "true"},
			"suite": {
				[]string{"run: testapp"},
				"testapp get /write?path=" + target + "; test -e " + target + " || sleep 3600",
			},
			"last": {[]string{"run: testapp"}, "testapp get /write?path=" + target},
		} {
			t.Run(name, func(t *testing.T) {
				w := w.For(t)
				app(w, append(c.lines, "guard: kernel")...)
				before := w.Snapshot()
				suite(w, c.suite).Expect(3, "write "+target, "real home")
				w.AssertUnchanged(before)
				w.AssertNothingLeft()

				app(w, append(c.lines, "guard: env")...)
				suite(w, c.suite).Expect(0)
				w.Run("rm", target).Expect(0)
			})
		}
	})
}

func TestATemplateGoesIntoAReadOnlyFixture(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("etc/plain", "")
		w.Write("port.conf", "$PORT")
		w.Write("more/extra.conf", "$PORT")
		w.Run("chmod", "555", "etc").Expect(0)
		app(w, "run: testapp", "fixtures: {etc: etc}", "templates: {etc: more, etc/new/port.conf: port.conf}")
		suite(w, `cd "$SCRATCH_ROOT"; test "$(cat etc/new/port.conf)" = "$SCRATCH_PORT"; test -s etc/extra.conf; `+
			`stat -c mode=%a etc`).Expect(0, "mode=555")
		w.AssertNothingLeft()
	})
}

func TestASuiteIsToldWhichVariablesItHas(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, "run: testapp", "suite: echo $PORT")
		w.Scratch("run", "web").Expect(2, "scratch.yaml:4", "unknown variable $PORT", "SCRATCH_PORT")
	})
}

func TestAFailedSuiteShowsWhatTheAppLoggedMeanwhile(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, `run: [sh, -c, 'echo booted; until [ -e $SCRATCH_ROOT/ask ]; do sleep 0.01; done; `+
			`echo "no such "table; touch $SCRATCH_ROOT/said; sleep 600']`, "ready: {log: booted}")
		suite(w, `cd "$SCRATCH_ROOT"; touch ask; until [ -e said ]; do sleep 0.01; done; exit 9`).
			Expect(1, "exit code 9", "| no such table").Lacks("| booted")
	})
}

func TestCommonClientsStayInTheScratchHome(t *testing.T) {
	for _, program := range []string{"curl", "wget"} {
		world.Need(t, program)
	}
	each(t, func(_ *testing.T, w *world.World) {
		w.StandInAccount()
		for _, probe := range []string{"curl -f", "curl -f --netrc-optional", "wget -q -O /dev/null"} {
			app(w, "run: testapp", "ready: {command: '"+probe+" http://127.0.0.1:$PORT/healthz'}")
			suite(w, "true").Expect(0)
		}
		w.Write("curlrc", "output = /dev/null\nwrite-out = \"from the fixture\\n\"\n")
		app(w, "run: testapp", "fixtures: {home/.curlrc: curlrc}",
			`init: [[sh, -c, 'curl -s file:///dev/null > "$SCRATCH_ROOT/out"']]`)
		suite(w, `cat "$SCRATCH_ROOT/out"`).Expect(0, "from the fixture")
	})
}
