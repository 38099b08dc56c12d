//go:build integration && linux

package appguard_test

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestWriteThatTheEndpointHidesEndsTheRunInMidSuite(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		stray := w.Path("~/.config/app/config.json")
		configure(t, w, app("web", "paths: /api/paths"))
		before := w.Snapshot()
		// This suite would never end by itself.
		w.Scratch("run", "web", "--", "sh", "-c", `puppet ask write "$0"; sleep 9999`, stray).
			Expect(3, "1 path proven", "web  process puppet", "write "+stray+"  (real home)",
				"~/.config/app/config.json")
		w.AssertUnchanged(before)
		w.AssertNothingLeft()

		configure(t, w, app("web", "paths: /api/paths", unguarded))
		ask(w, "write", stray).Expect(0, "1 path proven", "isolation was not proven")
		assert.Equal(t, "puppet\n", w.Read(stray))
	})
}

func TestViolationInTheSuitesLastRequestIsNotMissed(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, app("web"))
	for range 10 {
		ask(w, "read", w.Path("~/.aws/credentials")).Expect(3, "read "+w.Path("~/.aws/credentials")).Lacks("read: ok")
	}
}

func TestFilesOutsideTheRootsAreHeld(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		for _, c := range []struct{ verb, path, reason string }{
			{"read", w.Path("~/.ssh/id_ed25519"), "real home"},
			{"read", w.Path("~/.config/gcloud/absent.json"), "real home"},
			{"write", w.Path("generated.txt"), "source tree"},
			{"write", w.Tmp + "/fixed-name.lock", "outside the scratch root"},
		} {
			configure(t, w, app("web"))
			_, missing := os.Stat(c.path)
			ask(w, c.verb, c.path).Expect(3, fmt.Sprintf("%s %s  (%s)", c.verb, c.path, c.reason)).Lacks(": ok")
			if c.verb == "write" {
				assert.NoFileExists(t, c.path)
			}
			if c.verb == "write" || missing == nil {
				configure(t, w, app("web", unguarded))
				ask(w, c.verb, c.path).Expect(0, c.verb+": ok")
			}
		}
	})
}

func TestFileThatIsRemovedBeforeAnyoneLooksIsBlocked(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.StandInAccount()
		w.Env["HOME"] = w.Mkdir(w.Dir + "/other-home")
		configure(t, w, app("web"))
		ask(w, "flash", ".lock").Expect(3, "write "+w.Path("~/.lock")+"  (real home)")

		configure(t, w, app("web", unguarded))
		ask(w, "flash", ".lock").Expect(0, "flash: ok")
	})
}

func TestForeignServerIsNotReached(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": w.Tmp + "/daemon.sock"} {
			foreign := w.Listen(network, address)
			configure(t, w, app("web", "paths: /api/paths"))
			ask(w, "dial", foreign.Addr().String()).Expect(3, "web  process puppet", "connect "+foreign.Addr().String())
			assert.False(t, dialled(t, foreign), network)

			configure(t, w, app("web", unguarded))
			ask(w, "dial", foreign.Addr().String()).Expect(0)
			assert.True(t, dialled(t, foreign), network)
		}
	})
}

func TestPortThatIsNotLeasedCannotBeBound(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateNetwork()
		configure(t, w, app("web", "paths: /api/paths"))
		ask(w, "bind", "127.0.0.1:8080").Expect(3, "bind 127.0.0.1:8080  (port that is not leased)").Lacks("bind: ok")

		configure(t, w, app("web", unguarded))
		ask(w, "bind", "127.0.0.1:8080").Expect(0, "bind: ok")
	})
}

func TestOutsideProcessIsNotSignalled(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		server := w.Start("sleep", "9999")
		configure(t, w, app("web"))
		ask(w, "term", strconv.Itoa(server.PID)).Expect(3, "signal sleep")
		require.False(t, server.Exited())

		configure(t, w, app("web", unguarded))
		ask(w, "term", strconv.Itoa(server.PID)).Expect(0)
		server.Wait().Expect(128 + int(syscall.SIGTERM))
	})
}

func TestEveryCommandOfAnAppIsGuarded(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{
		"init":   "init: [puppet write %s]",
		"probe":  "ready: {tcp: true, command: puppet write %s}",
		"boot":   "run: puppet serve write %s",
		"daemon": `run: [sh, -c, "setsid puppet serve write %s &"]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			stray := w.Path("~/stray")
			configure(t, w, app("web", fmt.Sprintf(key, stray)))
			w.Scratch("run", "web", "--", "echo", "the", "suite").Expect(3, "write "+stray).Lacks("the suite\n")
			assert.NoFileExists(t, stray)
			w.AssertNothingLeft()

			configure(t, w, app("web", fmt.Sprintf(key, stray), unguarded))
			w.Scratch("run", "web", "--", "echo", "the", "suite").Expect(0, "the suite\n")
			assert.FileExists(t, stray)
		})
	}
}

func TestViolationOnTheWayOutCounts(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write("app.sh", fmt.Sprintf("trap 'echo bye >%s; exit' TERM\npuppet serve &\nwait\n", w.Path("~/history")))
	configure(t, w, app("web", "run: sh app.sh"))
	ask(w).Expect(3, "write "+w.Path("~/history"))
	assert.NoFileExists(t, w.Path("~/history"))

	configure(t, w, app("web", "run: sh app.sh", unguarded))
	ask(w).Expect(0)
	assert.FileExists(t, w.Path("~/history"))
}

func TestViolationIsRememberedAcrossARestart(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, app("web"))
	w.Scratch("run", "web", "--", "sh", "-c", `scratch restart && puppet ask write "$0"; scratch restart; true`,
		w.Path("~/stray")).
		Expect(3, "write "+w.Path("~/stray"))
	w.AssertNothingLeft()
}

func TestUpShowsAViolationAtOnceAndExitsWith3(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"stdin closes", "interrupt"} {
		t.Run(ending, func(t *testing.T) {
			w := world.Unprivileged(t)
			configure(t, w, app("web"))
			stdin, keepUp, err := os.Pipe()
			require.NoError(t, err)
			defer stdin.Close()
			defer keepUp.Close()
			p, do := up(t, w, world.Cmd{Args: []string{"--until-stdin-closes"}, Stdin: stdin})

			do("write", w.Path("~/stray")).Expect(0, "write: refused")
			p.WaitFor("write " + w.Path("~/stray") + "  (real home)")
			do("read", w.Path("scratch.yaml")).Expect(0, "read: ok")
			if ending == "interrupt" {
				p.Signal(syscall.SIGINT)
			} else {
				keepUp.Close()
			}
			p.Wait().Expect(3, "1 violation")
			w.AssertNothingLeft()
		})
	}
}
