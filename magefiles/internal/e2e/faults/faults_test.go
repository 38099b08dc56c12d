//go:build integration && linux

// Package faults checks that a run on a broken machine, or of a broken app,
// gives a clear error or the right result, and leaves nothing.
package faults

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// each runs a test as root and as an unprivileged user, and then looks for leftovers.
func each(t *testing.T, test func(*testing.T, *world.World)) {
	t.Helper()
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.ScratchBin(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		t.Parallel()
		before := w.Snapshot(".")
		test(t, w)
		w.AssertNothingLeft()
		w.AssertUnchanged(before)
	})
}

func app(w *world.World, lines ...string) {
	w.Write("scratch.yaml", "apps:\n  web:\n    "+strings.Join(lines, "\n    ")+"\n")
}

func suite(w *world.World, script string) world.Result {
	return w.Scratch("run", "web", "--", "sh", "-ec", script)
}

func TestAnExhaustedBandSaysWhatToDo(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		port := w.Listen("tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port
		w.Write("dev-ports.yaml", fmt.Sprintf("band: %d-%[1]d\n", port))
		app(w, "run: testapp")
		suite(w, "true").Expect(4, "no free port", "widen the band")
	})
}

func TestTooFewDescriptorsNeverPassForSomethingElse(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("paths.json", `{"paths": "$FLEET_DATA_DIR"}`)
		w.Write("fixture/a/b/c/file", "text")
		app(w, "build: 'true'", "run: testapp", "ready: {http: /healthz, timeout: 5s}", "homes: {data: shared}",
			"paths: /file/paths.json", "templates: {paths.json: paths.json}", "fixtures: {data: fixture}")
		failed := 0
		// Go's runtime dies, before any of our code can report, if its poller finds no descriptor. With the standard
		// streams, the cgroup's files and the first open file it needs eight, and more if another file is open
		// just then.
		for limit := 12; ; limit++ {
			r := w.Run("prlimit", fmt.Sprint("--nofile=", limit), "scratch", "run", "web", "--", "testapp", "get",
				"/healthz")
			w.AssertNothingLeft()
			if r.Code == 0 {
				r.Expect(0, "guard: kernel", "1 path proven")
				break
			}
			failed++
			require.Less(t, limit, 64, "%s", r)
			assert.Contains(t, r.Stderr, "too many open files", "%s", r)
			assert.NotEqual(t, 3, r.Code, "%s", r)
		}
		assert.NotZero(t, failed)
	})
}

func TestClosedOutputChangesNoResult(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		app(w, "run: testapp")
		w.Run("sh", "-c", `exec scratch run web -- testapp get /healthz <&- >&- 2>&-`).Expect(0)

		// The reader of the pipe is gone before the run starts.
		const broken = `mkfifo pipe; true <pipe & exec 3>pipe; wait; rm pipe; `
		w.Run("sh", "-c", broken+`exec scratch run web -- true >&3 2>&3`).Expect(0)
		w.Run("sh", "-c", broken+`exec scratch run web -- false >&3 2>&3`).Expect(1)
		assert.NoError(t, w.Left())
	})
}

func TestAFixtureWithAFIFOIsRefusedAndALinkLoopIsCopied(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Symlink("b", "fixture/a")
		w.Symlink("a", "fixture/b")
		w.Symlink("..", "fixture/sub/up")
		app(w, "run: testapp", "fixtures: {data: fixture}")
		suite(w, `cd "$SCRATCH_ROOT/data"; readlink a b sub/up`).Expect(0, "b\na\n..\n")

		require.NoError(t, syscall.Mkfifo(w.Path("fixture/sub/pipe"), 0o644))
		for line, message := range map[string]string{
			"fixtures: {data: fixture}":           "fixture/sub/pipe is a FIFO",
			"templates: {data: fixture/sub/pipe}": "fixture/sub/pipe is a FIFO",
			"fixtures: {data: fixture/a}":         "too many levels of symbolic links",
			"fixtures: {data: missing}":           "no such file",
			"fixtures: {data: " + w.Base + "}":    "holds the place that it would be copied to",
		} {
			app(w, "run: testapp", line)
			suite(w, "true").Expect(2, "scratch.yaml:4", message)
		}
	})
}

func TestARootThatWasRemovedOrReplacedIsCleanedUpWithoutFollowingIt(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		app(w, "run: testapp", "suite: {isolate: false}")
		for _, script := range []string{
			`rm -rf "$SCRATCH_ROOT"`,
			`rm -rf "$SCRATCH_ROOT"; mkdir -p "$SCRATCH_ROOT/anew"`,
			`rm -rf "$SCRATCH_ROOT"; ln -s "$HOME" "$SCRATCH_ROOT"`,
			`rm -rf "$SCRATCH_ROOT/.scratchkit"; ln -s "$HOME" "$SCRATCH_ROOT/.scratchkit"`,
		} {
			for _, w.Env["SCRATCH_KEEP"] = range []string{"", "1"} {
				suite(w, script).Expect(0).Lacks("kept")
				requireEmpty(t, w.Base)

				run := w.Start("scratch", "run", "web", "--", "sh", "-ec", script+"; echo done it; sleep 3600")
				run.WaitFor("done it")
				run.Signal(syscall.SIGKILL)
				w.AssertNoProcesses()
				requireEmpty(t, w.Base)
			}
		}
	})
}

func TestAnAppThatReplacesItsRootWithALinkFailsTheProof(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		outside := w.Mkdir(w.Dir + "/outside")
		w.Write("app.sh", `#!/bin/sh -e
rm -rf "$SCRATCH_ROOT"; ln -s `+outside+` "$SCRATCH_ROOT"
echo "{\"paths\": \"$SCRATCH_ROOT/data\"}" > "$SCRATCH_ROOT/paths.json"
exec testapp
`)
		app(w, "run: ./app.sh", "guard: env", "paths: /file/paths.json", "suite: {isolate: false}")
		suite(w, "true").Expect(3, "leads to "+outside+"/data")
		assert.FileExists(t, outside+"/paths.json")
		requireEmpty(t, w.Base)
	})
}

func requireEmpty(t *testing.T, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, entries)
}

func TestAnEndpointThatHangsOrNeverEndsIsBounded(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		cases := []struct {
			line, says string
			code       int
		}{
			{"paths: /hang", "no whole reply in 10s", 3},
			{"paths: /endless?pause=1s", "no whole reply in 10s", 3},
			{"paths: /endless", "over 1 MiB", 3},
			{"ready: {http: /hang, timeout: 6s}", "no answer in", 4},
			{"ready: {http: /endless}", "passed", 0},
		}
		config := "apps:\n"
		for i, c := range cases {
			config += fmt.Sprintf("  web%d:\n    run: testapp\n    %s\n", i, c.line)
		}
		w.Write("scratch.yaml", config)
		var runs []*world.Proc
		for i := range cases {
			runs = append(runs, w.Start("scratch", "run", fmt.Sprint("web", i), "--", "true"))
		}
		for i, c := range cases {
			runs[i].Wait().Expect(c.code, c.says)
		}
	})
}
