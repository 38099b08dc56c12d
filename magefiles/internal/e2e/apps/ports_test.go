//go:build integration && linux

package apps

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// stranger is a server that the run did not start. It answers 200 on an address, and counts its requests.
func stranger(w *world.World, address string) (port int, requests *atomic.Int32) {
	listener, requests := w.Listen("tcp", address), new(atomic.Int32)
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	go http.Serve(listener, count) //nolint:errcheck // ends with the listener
	return listener.Addr().(*net.TCPAddr).Port, requests
}

func TestThirtyTwoRunsAtOnceEachReachTheirOwnServer(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		// The folder can be made only once, so two builds at a time would fail.
		w.Write("build.sh", "#!/bin/sh -e\n"+
			"mkdir building; cp \"$(command -v testapp)\" \"$SCRATCH_BUILD/server\"; rmdir building\n")
		w.Write("suite.sh", "#!/bin/sh -e\necho \"reached $SCRATCH_PORT $SCRATCH_ROOT $(testapp get /root)\"\n"+
			"read -r _ || true\n")
		app(w, "build: ./build.sh", "run: $SCRATCH_BUILD/server", "ready: {http: /healthz, timeout: 4m}",
			"suite: ./suite.sh")
		gate, open, err := os.Pipe()
		require.NoError(t, err)
		defer gate.Close()

		var runs []*world.Proc
		for i := range 32 {
			runs = append(runs, w.Spawn(world.Cmd{Args: doors[i%2].args(t, "run", "web"), Stdin: gate}))
		}
		ports, roots := map[string]bool{}, map[string]bool{}
		for _, run := range runs {
			words := strings.Fields(run.WaitFor("reached "))
			require.Len(t, words, 4)
			assert.Equal(t, words[2], words[3])
			ports[words[1]], roots[words[2]] = true, true
		}
		assert.Len(t, ports, 32)
		assert.Len(t, roots, 32)
		open.Close()
		for _, run := range runs {
			run.Wait().Expect(0)
		}
		w.AssertNothingLeft()
	})
}

func TestAnOldServerOnTheRegisteredPortIsPassedBy(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		port, requests := stranger(w, "127.0.0.1:0")
		w.Write("dev-ports.yaml", fmt.Sprintf("ports: {web: %d}\n", port))
		app(w, "run: testapp", "ready: {http: /healthz}")
		suite(w, `test "$(testapp get /root)" = "$SCRATCH_ROOT"`).
			Expect(0, fmt.Sprintf("port %d, registered for", port))
		assert.Zero(t, requests.Load())
	})
}

func TestAnAnswerFromAStrangerIsNeverAccepted(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		// Another server takes the port after the lease, while the app is still in init.
		init := w.Write("init.sh", "#!/bin/sh\nwhile [ ! -e go ]; do sleep 0.02; done\n")
		runs := map[*world.Proc]*atomic.Int32{}
		for i, probe := range []string{"tcp: true", "http: /healthz", "log: waiting", "command: 'true'"} {
			dir, port := fmt.Sprint("probe", i), freePort(t)
			w.Copy(init, dir+"/init.sh")
			app(w, "init: [./init.sh]", `run: sh -c "echo waiting; exec sleep 983"`, "ready: {timeout: 2s, "+probe+"}")
			w.Write(dir+"/scratch.yaml", w.Read("scratch.yaml"))
			run := w.Spawn(world.Cmd{
				Args: []string{"scratch", "run", "web", "--", "echo", "the suite ran"},
				Dir:  dir, Env: []string{fmt.Sprint("DEV_PORT_WEB=", port)},
			})
			run.WaitFor("web: guard:")
			_, runs[run] = stranger(w, fmt.Sprint("127.0.0.1:", port))
			w.Write(dir+"/go", "")
		}
		for run, requests := range runs {
			run.Wait().Expect(4, "a server that this run did not start").Lacks("the suite ran")
			assert.Zero(t, requests.Load())
		}
		w.AssertNothingLeft()
	})
}

func TestAnOverrideThatCannotBeHadNamesTheOwner(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		registered, leased := freePort(t), freePort(t)
		w.Write("dev-ports.yaml", fmt.Sprintf("ports: {storybook: %d}\n", registered))
		app(w, "run: testapp")
		run, _ := hold(w, fmt.Sprint("DEV_PORT_WEB=", leased))
		for port, owner := range map[int]string{
			registered: `registered to "storybook"`, leased: fmt.Sprintf("by web in %s (pid %d);", w.Checkout, run.PID),
		} {
			w.Env["DEV_PORT_WEB"] = fmt.Sprint(port)
			suite(w, "true").Expect(2, "DEV_PORT_WEB", owner)
		}
		w.Write("go", "")
		run.Wait().Expect(0)
		w.AssertNothingLeft()
	})
}

func TestTheLeaseHoldsWhileARestartLeavesThePortUnbound(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		port := freePort(t)
		w.Write("dev-ports.yaml", fmt.Sprintf("ports: {web: %d}\n", port))
		w.Write("app.sh", `#!/bin/sh
cd "$SCRATCH_ROOT"
if [ -e booted ]; then touch down; while [ ! -e again ]; do sleep 0.02; done; fi
touch booted
exec testapp
`)
		app(w, "run: ./app.sh", "init: [mkdir $SCRATCH_ROOT/once]")
		run, web := up(t, w)
		require.Equal(t, port, web.Ports["default"])
		restart := w.Spawn(world.Cmd{
			Args: []string{"scratch", "restart"}, Env: []string{"SCRATCH_CONTROL=" + web.Control},
		})
		waitForFile(t, web.Root+"/down")

		w.Env["SCRATCH_BASE"] = w.Dir + "/another-base"
		assert.NotEqual(t, fmt.Sprintln(port), suite(w, "echo $SCRATCH_PORT").Expect(0, "leased").Stdout)

		w.Write(web.Root+"/again", "")
		restart.Wait().Expect(0)
		w.Do(world.Cmd{Args: []string{"testapp", "get", "/root"}, Env: []string{"SCRATCH_URL=" + web.BaseURL}}).
			Expect(0, web.Root)
		assert.False(t, run.Exited())
	})
}
