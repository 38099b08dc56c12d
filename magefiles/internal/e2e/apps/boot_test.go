//go:build integration && linux

package apps

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestABootThatFailsSaysWhy(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		for name, c := range map[string]struct{ lines, says []string }{
			"exits at once": {
				[]string{`run: sh -c "echo no such table; exit 9"`, "ready: {http: /healthz, timeout: 1h}"},
				[]string{"exit code 9", "probe: http /healthz", "| no such table"},
			},
			"exits with 0": {[]string{"run: 'true'"}, []string{"ended before it was ready: exit code 0"}},
			"is missing":   {[]string{"run: no-such-program"}, []string{`no program "no-such-program" on PATH`}},
			"lacks its probe": {
				[]string{"run: testapp", "ready: {command: no-such-probe, timeout: 1h}"}, []string{"no-such-probe"},
			},
			"fails to build": {
				[]string{`build: sh -c "echo syntax error; exit 2"`, "run: testapp"},
				[]string{"build", "| syntax error"},
			},
			"fails its init": {
				[]string{`init: [[sh, -c, "echo bad seed; exit 1"]]`, "run: testapp"}, []string{"init", "| bad seed"},
			},
		} {
			t.Run(name, func(t *testing.T) {
				w := w.For(t)
				app(w, append(c.lines, "suite: echo the suite ran")...)
				for _, door := range doors {
					w.Run(door.args(t, "run", "web")...).Expect(4, c.says...).Lacks("the suite ran")
				}
				w.AssertNothingLeft()
			})
		}
	})
}

func TestATimeOutGivesTheProbeItsResultThePortsAndTheLog(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		const tail = "| testapp listening on 127.0.0.1:"
		cases := map[string]struct {
			run, probe string
			says       []string
		}{
			"404": {"testapp", "http: /missing", []string{
				"probe: http /missing: status 404 Not Found", "the app listens on 127.0.0.1:",
				"waiting for http /missing",
			}},
			"drift": {
				"testapp -port 0", "tcp: true",
				[]string{"connection refused", "the app listens on 127.0.0.1:", "not on its $PORT"},
			},
			"command": {
				"testapp", `command: [sh, -c, "echo starting up; exit 2"]`, []string{"exit code 2: starting up"},
			},
		}
		// The runs only wait, so they do that side by side.
		runs := map[string]*world.Proc{}
		for name, c := range cases {
			w.Write(name+"/scratch.yaml",
				fmt.Sprintf("apps: {web: {run: %s, ready: {timeout: 4s, %s}}}\n", c.run, c.probe))
			runs[name] = w.Spawn(world.Cmd{Args: []string{"scratch", "run", "web", "--", "true"}, Dir: name})
		}
		for name, c := range cases {
			runs[name].Wait().Expect(4, append(c.says, "not ready after 4s", tail)...)
		}
		w.AssertNothingLeft()
	})
}

func TestAnAppThatDiesEndsTheSuiteAndFailsTheRun(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("paths.json", `{"paths": "$SCRATCH_ROOT"}`)
		app(w, "run: testapp", "paths: /file/paths.json", "templates: {paths.json: paths.json}")
		for _, then := range []string{"sleep 3600", "true", "false"} {
			suite(w, "testapp get /exit || "+then).Expect(4, "died while it was in use", "| testapp was told to exit")
		}
		w.AssertNothingLeft()
	})
}

func TestAServerThatCrashesBehindAWrapperFailsTheRun(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		for _, script := range []string{"testapp & wait", "testapp & sleep 3600 & wait"} {
			app(w, "run: sh -c '"+script+"'")
			suite(w, "testapp get /healthz").Expect(0)
			suite(w, "! testapp get /exit").Expect(4, "died while it was in use", "| testapp was told to exit")
		}
		// A wrapper may start its server again, as a file watcher does.
		app(w, "run: sh -c 'while :; do testapp; done'")
		suite(w, "! testapp get /exit; until testapp get /healthz; do sleep 0.05; done").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestALauncherThatExitsLeavesADaemonThatIsTheApp(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, `run: sh -c "setsid testapp -delay 300ms &"`)
		suite(w, `old=$(testapp get /pid); scratch restart; test "$old" != "$(testapp get /pid)"`).Expect(0)
		suite(w, "testapp get /exit || sleep 3600").Expect(4, "died")
		w.AssertNothingLeft()
	})
}

func TestAnAppOnIPv6AloneIsReadyAtThatAddress(t *testing.T) {
	l, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		world.Skip(t, "no IPv6 loopback: %v", err)
	}
	l.Close()
	each(t, func(_ *testing.T, w *world.World) {
		for _, probe := range []string{"tcp: true", "http: /healthz", "log: listening"} {
			app(w, "run: testapp -host ::1", "ready: {"+probe+"}")
			suite(w, `echo "at $SCRATCH_URL and $PLAYWRIGHT_TEST_BASE_URL"; testapp get /healthz`).
				Expect(0, "at http://[::1]:", "and http://[::1]:")
		}
	})
}

func TestProxyVariablesCatchNeitherProbeNorProof(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		port, requests := stranger(w, "127.0.0.1:0")
		for _, name := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
			w.Env[name] = fmt.Sprint("http://127.0.0.1:", port)
		}
		reporting(w, `{"paths": {"a": "$SCRATCH_ROOT/a${http_proxy:-}"}}`, "ready: {http: /healthz}")
		w.Scratch("run", "web").Expect(0, "/a\n")
		assert.Zero(t, requests.Load())
	})
}

func TestAGoSuiteIsNeverAnsweredFromTheCache(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Files(map[string]string{
			"go.mod":      "module example.com/suite\n\ngo 1.26\n",
			"web_test.go": "//go:build wanted\n\npackage web\n\nimport \"testing\"\n\nfunc TestWeb(*testing.T) {}\n",
			// As `go env -w` leaves it: the suite must keep these flags.
			"~/.config/go/env": "GOFLAGS=-tags=wanted -buildvcs=false -vet=off\n",
		})
		delete(w.Env, "GOFLAGS")
		w.Age(".")
		w.Run("go", "test", ".").Expect(0)
		w.Run("go", "test", ".").Expect(0, "(cached)")

		app(w, "run: testapp")
		w.Scratch("run", "web", "--", "go", "test", ".").Expect(0, "ok  \t").Lacks("(cached)")
		suite(w, "go list .; go test .; go test .").Expect(0, "ok  \t").Lacks("(cached)")

		// As a Makefile that sets GOFLAGS does.
		for range 2 {
			suite(w, "GOFLAGS='-tags=wanted -buildvcs=false -vet=off' go test .").Expect(0, "ok  \t").Lacks("(cached)")
		}
	})
}

func TestAMakefileThatReplacesGOFLAGSGetsNoCachedPass(t *testing.T) {
	world.Need(t, "make")
	const test = `package web

import ("os"; "testing")

func TestWeb(t *testing.T) { t.Log(os.Getenv("LANG")) }
`
	const settings = "export GOFLAGS := -buildvcs=false -vet=off\n"
	each(t, func(_ *testing.T, w *world.World) {
		w.Files(map[string]string{
			"go.mod": "module example.com/suite\n\ngo 1.26\n", "web_test.go": test, "mk/go.mk": settings,
			"Makefile": "include mk/go.mk\ne2e:\n\tgo test .\n",
		})
		w.Age(".")
		w.Run("make", "e2e").Expect(0)
		w.Run("make", "e2e").Expect(0, "(cached)")

		app(w, "run: testapp", "suite: make e2e")
		w.Scratch("run", "web").Expect(0, "ok  \t").Lacks("(cached)", "-count=1")
		w.AssertNothingLeft()
	})
}

func TestTheRootIsShortEnoughForSockets(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		name := strings.Repeat("long", 16)
		w.Write("scratch.yaml", "apps: {"+name+": {run: testapp}}\n")
		w.Env["TMPDIR"] = w.Mkdir(w.Tmp + "/" + name + "/" + name)
		tmp := w.Scratch("run", name, "--", "testapp", "get", "/env/TMPDIR").Expect(0).Stdout
		assert.Less(t, len(tmp), len(w.Base)+42, tmp)

		// A base that is too long is the user's choice, and the control socket still works.
		w.Env["SCRATCH_BASE"] = w.Env["TMPDIR"]
		w.Scratch("run", name, "--", "scratch", "restart").Expect(0)
	})
}
