//go:build integration && linux

// Package apps runs apps through the scratch command and through mage.
package apps

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// each runs a test as root and as an unprivileged user, with testapp on PATH.
func each(t *testing.T, test func(*testing.T, *world.World)) {
	t.Helper()
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.Each(t, test)
}

// app writes a scratch.yaml with one app, web, that has the given lines.
func app(w *world.World, lines ...string) {
	w.Write("scratch.yaml", "apps:\n  web:\n    "+strings.Join(lines, "\n    ")+"\n")
}

// oneRoot is for a test that counts roots or caches. An isolated suite has some of its own.
const oneRoot = "suite: {isolate: false}"

// suite runs a shell script as web's suite.
func suite(w *world.World, script string) world.Result {
	return w.Scratch("run", "web", "--", "sh", "-ec", script)
}

// A door is an entry point to the verbs: the scratch command, or mage.
type door struct {
	name string
	args func(t *testing.T, verb string, words ...string) []string
}

var doors = []door{
	{"scratch", func(_ *testing.T, verb string, words ...string) []string {
		return append([]string{"scratch", verb}, words...)
	}},
	{"mage", func(t *testing.T, verb string, words ...string) []string {
		return append([]string{world.MageBin(t), "scratch:" + verb}, words...)
	}},
}

// held is a suite that prints its root, and waits until the file "go" appears in the checkout.
const held = `echo "holding $SCRATCH_ROOT"; while [ ! -e go ]; do sleep 0.05; done`

// hold starts a run of web that stays in its suite, and returns its root.
func hold(w *world.World, env ...string) (*world.Proc, string) {
	run := w.Spawn(world.Cmd{Args: []string{"scratch", "run", "web", "--", "sh", "-c", held}, Env: env})
	return run, strings.TrimPrefix(run.WaitFor("holding "), "holding ")
}

type upApp struct {
	BaseURL, Root, Control, Log string
	Ports                       map[string]int
}

func up(t *testing.T, w *world.World) (*world.Proc, upApp) {
	t.Helper()
	run, described := w.Start("scratch", "up", "web", "--json"), upApp{}
	require.NoError(t, json.Unmarshal([]byte(run.WaitFor(`"baseURL"`)), &described))
	return run, described
}

// freePort is outside the default band, which other tests are using.
func freePort(t *testing.T) int {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func waitForFile(t *testing.T, path string) {
	t.Helper()
	world.Eventually(t, func() error {
		_, err := os.Lstat(path)
		return err
	})
}

// find waits for the world's processes whose command line holds text.
func find(t *testing.T, w *world.World, text string) (found []world.Process) {
	t.Helper()
	world.Eventually(t, func() error {
		for _, p := range w.Processes() {
			if strings.Contains(p.Args, text) {
				found = append(found, p)
			}
		}
		if len(found) == 0 {
			return fmt.Errorf("no process has %q", text)
		}
		return nil
	})
	return found
}
