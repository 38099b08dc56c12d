//go:build integration && linux

package apps

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// stubborn makes web start a daemon that forks twice, leaves its session and ignores TERM.
func stubborn(w *world.World, more ...string) {
	w.Write("app.sh", `#!/bin/sh
(setsid sh -c 'trap "" TERM INT HUP; touch "$SCRATCH_ROOT/daemon"; exec env -i sleep 987' &)
while [ ! -e "$SCRATCH_ROOT/daemon" ]; do sleep 0.01; done
exec testapp
`)
	w.Write("suite.sh", "#!/bin/sh\n"+held+"\n")
	app(w, append(more, "run: ./app.sh", "stop: {grace: 200ms}")...)
}

func TestAStopEndsDaemonsThatHoldTheOutput(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		stubborn(w)
		world.ScratchBin(t)
		// cat ends only when no process has the pipe open. The suite also leaves a process that has it open.
		w.Run("sh", "-c", `scratch run web -- sh -c 'setsid sleep 986 &' 2>&1 | cat`).
			Expect(0, "web: passed", "sleep 986")
		require.NoError(t, w.Left(), "nothing may outlast the command itself")
	})
}

func TestNothingIsLeftAfterASignal(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		stubborn(w, "suite: ./suite.sh")
		for _, door := range doors {
			for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
				t.Run(door.name+"/"+sig.String(), func(t *testing.T) {
					w := w.For(t)
					run := w.Start(door.args(t, "run", "web")...)
					run.WaitFor("holding ")
					find(t, w, "sleep 987")
					run.Signal(sig)
					run.Wait().Expect(128 + int(sig))
					w.AssertNothingLeft()
				})
			}
		}
	})
}

func TestNothingIsLeftAfterMageTimesOut(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		stubborn(w, "suite: ./suite.sh")
		// On a busy machine the limit may pass before the suite starts, which tests too little.
		for limit := 1; ; limit *= 2 {
			r := w.Run(world.MageBin(t), "-t", fmt.Sprint(limit, "s"), "scratch:run", "web")
			assert.NotZero(t, r.Code, "%s", r)
			w.AssertNothingLeft()
			if strings.Contains(r.Stdout, "holding ") {
				break
			}
			require.Less(t, limit, 60, "%s", r)
		}
	})
}

func TestNothingIsLeftAfterASignalToTheMageThatCompiledTheRun(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.Each(t, func(t *testing.T, w *world.World) {
		w.RequireToolkit()
		w.Copy("magefiles/magefile.go", "magefiles/magefile.go")
		w.Env["MAGEFILE_HASHFAST"] = "1"
		stubborn(w, "suite: ./suite.sh")
		mage := strings.TrimSpace(w.Run("go", "tool", "-n", "mage").Expect(0).Stdout)
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
			run := w.Start(mage, "scratch:run", "web")
			run.WaitFor("holding ")
			if sig == syscall.SIGINT {
				run.SignalGroup(sig) // mage ignores it, and counts on the terminal to tell its child
			} else {
				run.Signal(sig)
			}
			assert.NotZero(t, run.Wait().Code, sig)
			w.AssertNothingLeft()
		}
	})
}

func TestNothingIsLeftAfterAKillInEveryStep(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		for _, lines := range [][]string{
			{"build: sleep 985", "run: testapp"},
			{"init: [sleep 985]", "run: testapp"},
			{"run: sleep 985"},
			{"run: testapp", "ready: {command: sleep 985}"},
		} {
			app(w, lines...)
			run := w.Start("scratch", "run", "web", "--", "true")
			find(t, w, "sleep 985")
			find(t, w, "role=janitor")
			run.SignalGroup(syscall.SIGKILL)
			run.Wait()
			w.AssertNothingLeft()
		}
	})
}

func TestAKilledSupervisorFailsTheRunAndLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		stubborn(w)
		run, _ := hold(w)
		require.True(t, w.Kill(find(t, w, "testapp")[0].Parent, syscall.SIGKILL))
		run.Wait().Expect(4, "supervisor died")
		w.AssertNothingLeft()
	})
}

func TestCleanUpRemovesReadOnlyFoldersAndFollowsNoLink(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Symlink(w.Path("~/.fleet"), "fixture/out")
		app(w, "run: testapp", "fixtures: {data: fixture}")
		w.Run("chmod", "555", w.Path("~/.ssh")).Expect(0)
		before := w.Snapshot()
		suite(w, `cd "$SCRATCH_ROOT"; mkdir -p mod/cache/deep; touch mod/cache/deep/file
			ln -s "$HOME/.ssh" mod/cache/keys; ln -s "$HOME/notes.txt" notes
			chmod 0 mod/cache/deep; chmod 555 mod/cache mod .`).Expect(0)
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

func TestTheAppGetsItsOwnStopSignalFirst(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("app.sh", "#!/bin/sh\ntrap 'echo clean > \"$FLEET_OUT_DIR/stop\"; exit' USR1\necho up\n"+
			"while :; do sleep 0.05; done\n")
		app(w, "run: ./app.sh", "ready: {log: ^up$}", "stop: {signal: USR1, grace: 1m}", "homes: {out: "+w.Dir+"/out}")
		suite(w, "true").Expect(0)
		assert.Equal(t, "clean\n", w.Read(w.Dir+"/out/stop"))
	})
}
