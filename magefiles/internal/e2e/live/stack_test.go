//go:build integration && linux

package live

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestADetachedStackFromUpToDown(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		before := w.Snapshot()
		// The pipe ends only if the stack keeps no descriptor of the caller's.
		w.Run("sh", "-c", "scratch up web -d 2>&1 7>&1 | cat").Expect(0, "isolation proven", "web: up at http://")
		web := described(t, w.Scratch("status").Expect(0).Stdout)
		db := described(t, w.Scratch("status", "db").Expect(0).Stdout)
		assert.Equal(t, []app{db}, web.Needs)
		assert.Equal(t, web, detach(t, w, "web"), "a second up finds the first")
		assert.Regexp(t, `(?m)^detached +db .* `+db.Root, w.Scratch("list").Expect(0).Stdout)
		w.Scratch("sweep", "--all").Expect(0, "removed 0 folders")

		r := w.Run("sh", "-c", `eval "$(scratch env web)"; echo "$SCRATCH_URL $DATABASE $GREETING $HOME"`).Expect(0)
		assert.Equal(t, fmt.Sprintln(web.BaseURL, db.BaseURL, "it's $5", w.Home), r.Stdout)
		ended := "SCRATCH_CONTROL=" + w.Path("ended")
		with(w, ended, "scratch", "env", "web").Expect(0, web.Control)
		with(w, ended, "scratch", "reset").Expect(4, "unset SCRATCH_CONTROL")

		w.Scratch("logs").Expect(0, "db | testapp listening", "web | testapp listening")
		w.Scratch("logs", "web").Expect(0, "web | ").Lacks("db | ")
		follower := w.Start("scratch", "logs", "db", "-f")
		follower.WaitFor("db | testapp listening")
		w.Scratch("exec", "db", "--", "sh", "-c", "echo later >> $SCRATCH_ROOT/.scratchkit/log").Expect(0)
		follower.WaitFor("db | later")

		webPID, dbPID := web.get(t, "/pid"), db.get(t, "/pid")
		w.Scratch("restart", "db").Expect(0)
		assert.Equal(t, webPID, web.get(t, "/pid"))
		assert.NotEqual(t, dbPID, db.get(t, "/pid"))

		w.Scratch("down", "db").Expect(0)
		assert.Empty(t, w.Roots(), "down returns when they are gone")
		follower.Wait().Expect(0)
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

func verbsFor(name string) [][]string {
	return [][]string{
		{"down", name}, {"restart", name}, {"reset", name}, {"status", name}, {"logs", name}, {"env", name},
		{"shell", name}, {"exec", name, "--", "true"}, {"run", name, "--reuse", "--", "true"},
	}
}

func TestWithNoLiveStackOrTwoThatFitAVerbSaysSoAndChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		for _, verb := range verbsFor("db") {
			w.Scratch(verb...).Expect(2, "no live stack", "scratch up APP -d")
		}
		w.AssertNothingLeft()

		web := detach(t, w, "web")
		foreground := w.Start("scratch", "up", "admin", "--json")
		admin := described(t, foreground.WaitFor(`"baseURL"`))
		state := func() (all []string) {
			for _, db := range []app{web.Needs[0], admin.Needs[0]} {
				all = append(all, db.get(t, "/pid"))
			}
			return append(all, w.Roots()...)
		}
		before := state()
		for _, verb := range append(verbsFor("db"), []string{"down"}, []string{"reset"}) {
			w.Scratch(verb...).Expect(2, "2 live stacks", web.Control, admin.Control)
		}
		w.Scratch("down", "all").Expect(2, "no live stack", "These are up")
		w.Write("~/src/other/scratch.yaml", config)
		w.Do(world.Cmd{Args: []string{"scratch", "down", "web"}, Dir: "~/src/other"}).Expect(2, "no live stack")
		with(w, "SCRATCH_CONTROL="+web.Control, "scratch", "down", "admin").Expect(2, "has no app")
		assert.Equal(t, before, state())

		with(w, "SCRATCH_CONTROL="+admin.Control, "scratch", "down", "db").Expect(0)
		foreground.Wait().Expect(0)
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestTheStackOfARunIsNotALiveOne(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {web: {run: testapp}}")
		w.Scratch("run", "web", "--", "sh", "-c",
			"scratch down; env -u SCRATCH_CONTROL scratch restart web; scratch status").
			Expect(0, "not a live one", "no live stack")
		w.AssertNothingLeft()
	})
}

func TestRestartBuildsAndADetachedStackOutlivesMistakes(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {web: {build: cp app.sh $SCRATCH_BUILD/app, run: $SCRATCH_BUILD/app}}")
		version := func(n string) { w.Write("app.sh", "#!/bin/sh\nVERSION="+n+" exec testapp\n") }
		version("1")
		web := detach(t, w, "web")
		version("2")
		w.Scratch("restart").Expect(0)
		assert.Equal(t, "1", web.get(t, "/env/VERSION"))
		w.Scratch("restart", "--build").Expect(0)
		assert.Equal(t, "2", web.get(t, "/env/VERSION"))

		pid := web.get(t, "/pid")
		require.NoError(t, os.Remove(w.Path("app.sh")))
		w.Scratch("restart", "--build").Expect(4, "web: build", "No such file")
		assert.Equal(t, pid, web.get(t, "/pid"), "a failed build leaves the app alone")
		w.Scratch("status").Expect(0)

		w.Write("app.sh", "#!/bin/sh\necho broken; exit 1\n")
		w.Scratch("restart", "--build").Expect(4, "| broken")
		w.Scratch("status").Expect(4)
		w.Scratch("logs").Expect(0, "web | broken")
		version("3")
		with(w, "SCRATCH_REBUILD=1", "scratch", "restart", "web").Expect(0)
		assert.Equal(t, "3", web.get(t, "/env/VERSION"))
		w.Scratch("status").Expect(0)

		web.get(t, "/write?path="+w.Path("~/leaked"))
		w.Scratch("restart").Expect(0)
		w.Scratch("status").Expect(3, "/leaked")
		w.Scratch("down").Expect(3, "/leaked")
		w.AssertNothingLeft()
	})
}

func TestAStackIsNotHealthyWhileAFailedResetHasLeftAnAppStopped(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {db: {run: sh db.sh}, web: {needs: [db], run: testapp}}")
		w.Write("db.sh", "exec testapp")
		detach(t, w, "web")
		w.Write("db.sh", "exit 1")
		w.Scratch("reset").Expect(4)
		w.Write("db.sh", "exec testapp")
		w.Scratch("restart", "db").Expect(0)
		w.Scratch("status").Expect(4, "web: reset: it was stopped")
		w.Scratch("reset").Expect(0, "its stack is reset")
		w.Scratch("down").Expect(0, "its stack is down")
		w.AssertNothingLeft()
	})
}

func TestAGroupRestartsAndShowsItsApps(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		web := detach(t, w, "all").Needs[0]
		pid := web.get(t, "/pid")
		w.Scratch("restart").Expect(0)
		assert.NotEqual(t, pid, web.get(t, "/pid"))
		w.Scratch("logs", "all").Expect(0, "db | ", "web | ")
		w.Scratch("down", "all").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestAnIdleStackEnds(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Scratch("up", "db", "-d", "--idle", "soon").Expect(2, "use a duration")
		w.Scratch("up", "db", "-d", "--until-stdin-closes").Expect(2, "leave out")
		with(w, "SCRATCH_IDLE=1ms", "scratch", "up", "db").Expect(0, "not used for 1ms")
		detach(t, w, "db", "--idle", "100ms")
		w.AssertNothingLeft()
	})
}

func TestADetachedBootThatFailsOrIsAbandonedLeavesNothing(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("scratch.yaml", fmt.Sprintf(`apps:
  crashing: {run: sh -c 'echo last words; exit 7'}
  nosy: {run: cat %s}
  slow: {run: sleep 3600}
`, w.Path("~/notes.txt")))
		w.Scratch("up", "crashing", "-d").Expect(4, "| last words")
		w.Scratch("up", "nosy", "-d").Expect(3, "real home")
		w.Scratch("up", "slwo", "-d").Expect(2, `did you mean "slow"`)
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
			up := w.Start("scratch", "up", "slow", "-d")
			up.WaitFor("guard:")
			up.Signal(sig)
			up.Wait().Expect(128 + int(sig))
			w.AssertNothingLeft()
		}
	})
}

func TestADetachedStackWorksAfterMagesBinaryIsGone(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		mage := w.Copy(world.MageBin(t), w.Dir+"/temporary/mage")
		with(w, "SCRATCH_DETACH=1", mage, "scratch:up", "web").Expect(0, "web: up at")
		require.NoError(t, os.Remove(mage))

		mage = world.MageBin(t)
		w.Run(mage, "scratch:restart", "db", "scratch:reset", "web", "scratch:status", "", "scratch:logs", "db",
			"scratch:env", "web", "scratch:exec", "db", "--", "sh", "-c", "cat $SCRATCH_ROOT/data").
			Expect(0, `"name":"web"`, "db | testapp", "export DB_URL=", "seed")
		w.Run(mage, "scratch:exec", "web", "--", "sh", "-c", "exit 2").Expect(2, "web: failed (exit code 2)")
		with(w, "SCRATCH_REUSE=1", mage, "scratch:run", "web").Expect(0).Lacks("boot")
		w.Run(mage, "scratch:down", "web").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestResetAndReuseWorkOnTheLiveStack(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		web := detach(t, w, "web")
		db := web.Needs[0]
		assert.Contains(t, w.Scratch("run", "web", "--reuse").Expect(0, "web: passed").Stdout, web.get(t, "/pid"))
		w.Scratch("run", "db", "--reuse", "--", "sh", "-c", "echo changed > $SCRATCH_ROOT/data; exit 1").Expect(1)
		assert.Equal(t, "changed\n", db.get(t, "/file/data"))
		w.Scratch("reset", "db").Expect(0)
		assert.Equal(t, "seed\n", db.get(t, "/file/data"))

		w.Scratch("run", "db", "--reuse", "--", "sh", "-c", "testapp get /exit; exec sleep 3600").
			Expect(4, "told to exit")
		w.Scratch("run", "web", "--reuse").Expect(4)
		w.Scratch("reset").Expect(0)
		w.Scratch("run", "web", "--reuse").Expect(0)

		w.Scratch("run", "db", "--reuse", "--", "testapp", "get", "/write?path="+w.Path("~/leaked")).
			Expect(3, "/leaked")
		w.Scratch("down").Expect(3)
		w.AssertNothingLeft()
	})
}

func TestNothingIsLeftWhenTheKeeperIsKilled(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		web := detach(t, w, "web")
		guest := w.Start("scratch", "exec", "web", "--", "sh", "-c", "echo asleep; exec sleep 3600")
		guest.WaitFor("asleep")
		require.True(t, w.Kill(holderOf(t, w, web.Root), syscall.SIGKILL))
		assert.NotZero(t, guest.Wait().Code)
		w.AssertNothingLeft()
		w.Scratch("status").Expect(2, "no live stack")
	})
}

func TestASecondUpWaitsForTheFirst(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {web: {run: testapp, build: sh build.sh}}")
		w.Write("build.sh", "[ -e building ] || { touch building; cat gate; }")
		w.Run("mkfifo", "gate").Expect(0)
		first := w.Start("scratch", "up", "web", "-d", "--json")
		world.Eventually(t, func() error {
			_, err := os.Stat(w.Path("building"))
			return err
		})
		second := w.Start("scratch", "up", "web", "-d", "--json")
		second.WaitFor("waiting for another process")
		w.Run("sh", "-c", ": > gate").Expect(0)
		assert.Equal(t, first.Wait().Expect(0).Stdout, second.Wait().Expect(0, "web: up at http://").Stdout)
		assert.Len(t, w.Roots(), 1)
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestAShellWithTheVariablesOfOneCheckoutUsesTheStackOfTheOneThatItIsIn(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		first := detach(t, w, "db")
		w.Write("~/src/other/scratch.yaml", config)
		w.Env["OTHER"] = w.Path("~/src/other")
		inShell := func(line string) world.Result { return w.Run("sh", "-ec", `eval "$(scratch env db)"; `+line) }
		inShell(`cd $OTHER; scratch down`).Expect(2, "no live stack")
		inShell(`cd /; scratch status`).Expect(0, first.Root)
		inShell(`scratch run db --reuse -- sh -c 'cd $OTHER; scratch status'`).Expect(0, `"root":"`+first.Root)
		inShell(`cd $OTHER; scratch up db -d; scratch env db; scratch down`).Expect(0).Lacks(first.Root)
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestAnIsolatedSuiteOfANeededAppReachesTheWholeLiveStack(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		world.Need(t, "curl")
		w.Write("scratch.yaml", `apps:
  api: {run: testapp, suite: {run: sh suite.sh, isolate: true}}
  web: {needs: [api], run: testapp}
`)
		w.Write("suite.sh", "curl -fsS $WEB_URL/root")
		web := detach(t, w, "web")
		assert.Contains(t, w.Scratch("run", "api", "--reuse").Expect(0).Stdout, web.Root)
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}
