//go:build integration && linux

package front

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// up boots an app until the returned function closes its stdin.
func up(t *testing.T, w *world.World, app string) (*world.Proc, description, func() world.Result) {
	stdin, hold, err := os.Pipe()
	require.NoError(t, err)
	defer stdin.Close()
	t.Cleanup(func() { hold.Close() })
	p := w.Spawn(world.Cmd{Args: []string{"scratch", "up", app, "--json", "--until-stdin-closes"}, Stdin: stdin})
	return p, described(t, p.WaitFor(`"baseURL"`)), func() world.Result {
		hold.Close()
		return p.Wait()
	}
}

func TestUpServesRestartsAndStopsWhenStdinCloses(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("vault/a.md", "note")
		w.Write("scratch.yaml",
			"apps: {notes: {homes: {backups: , models: }, platform: {product: notes, vault: vault, server: "+
				world.Program(t, "testdata/platform-server")+"}}}")
		p, app, stop := up(t, w, "notes")
		p.WaitFor("notes | ")
		assert.Equal(t, []string{app.Root}, w.Roots())
		assert.True(t, strings.HasSuffix(app.BaseURL, ":"+strconv.Itoa(app.Ports["default"])), app)
		assert.Contains(t, w.Read(app.Log), "listening")

		w.Env["SCRATCH_CONTROL"] = app.Control
		w.Scratch("restart").Expect(0)
		assert.Equal(t, app, described(t, w.Scratch("status").Expect(0).Stdout))
		reply, err := http.Get(app.BaseURL + "/healthz")
		require.NoError(t, err)
		reply.Body.Close()
		assert.Equal(t, http.StatusOK, reply.StatusCode)

		r := stop().Expect(0, "paths proven", "isolation proven by the paths endpoint")
		assert.Equal(t, 1, strings.Count(r.Stdout, "\n"))
		assert.Equal(t, 2, strings.Count(r.Stderr, "listening on"))
		assert.NotZero(t, w.Scratch("status").Code, "the app is gone")
		w.AssertNothingLeft()
	})
}

func TestUpShowsAViolationAtOnceAndKeepsItForTheExitCode(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	w.Write("scratch.yaml", `apps:
  late:
    run: sh -c 'echo ready; until [ -e go ]; do sleep 0.05; done; cat "$REAL/notes.txt"; exec sleep 3600'
    ready: {log: ready}
    pass: [REAL]
`)
	p, app, _ := up(t, w, "late")
	w.Write("go", "")
	p.WaitFor("notes.txt  (real home)")
	w.Do(world.Cmd{Args: []string{"scratch", "status"}, Env: []string{"SCRATCH_CONTROL=" + app.Control}}).
		Expect(3, "late: 1 violation", "apps: {late: {ignore: {read: [~/notes.txt]}}}").Lacks("test:", "paste this")
	p.Signal(syscall.SIGTERM)
	p.Wait().Expect(3, "late: 1 violation")
	w.AssertNothingLeft()
}

func TestStdinThatClosesBeforeTheAppIsReadyFailsTheBoot(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", "apps: {slow: {run: sleep 3600}}")
	w.Scratch("up", "slow", "--until-stdin-closes").Expect(4, "slow: boot: stdin closed before the app was ready")
	w.AssertNothingLeft()
}

func TestUpEndsWhenTheAppDies(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	w.Write("scratch.yaml", `apps: {brief: {run: "sh -c 'echo ready; until [ -e go ]; do sleep 0.05; done; `+
		`exit 9'", ready: {log: ready}}}`)
	p, _, _ := up(t, w, "brief")
	w.Write("go", "")
	p.Wait().Expect(4, "exit code 9")
	w.AssertNothingLeft()
}

func TestListShowsLiveAndKeptRootsAndOnlySweepAllTakesTheKept(t *testing.T) {
	t.Parallel()
	w := withApps(world.New(t))
	w.Scratch("list").Expect(0, "no scratch roots")
	w.Do(world.Cmd{Args: []string{"scratch", "run", "failing"}, Env: []string{"SCRATCH_KEEP=failed"}}).Expect(1)
	kept := w.Roots()[0]
	_, live, stop := up(t, w, "web")
	list := w.Scratch("list").Expect(0).Stdout
	assert.Regexp(t, fmt.Sprintf(`(?m)^live +web +\S+ +%d,admin=%d +%s +%s$`, live.Ports["default"],
		live.Ports["admin"], live.Root, w.Checkout), list)
	assert.Regexp(t, `(?m)^kept +failing .* `+kept, list)

	w.Scratch("sweep").Expect(0, "removed 0 folders")
	w.Write("scratch.yaml", "not: [valid")
	w.Do(world.Cmd{Args: []string{"scratch", "sweep", "--all"}, Dir: w.Mkdir("below")}).Expect(0, "removed "+kept)
	assert.Equal(t, []string{live.Root}, w.Roots())
	stop().Expect(0)
}
