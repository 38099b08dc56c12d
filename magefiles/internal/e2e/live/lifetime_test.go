//go:build integration && linux

package live

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// holderOf returns the process that holds a root.
func holderOf(t *testing.T, w *world.World, root string) int {
	t.Helper()
	var marker struct{ PID int }
	require.NoError(t, json.NewDecoder(strings.NewReader(w.Read(root+"/.scratchkit/marker"))).Decode(&marker))
	return marker.PID
}

func TestACheckoutKeepsItsURLsWhateverElseIsUp(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		world.NeedRoot(t, "only in a private network are the ports sure to be free")
		w.PrivateNetwork()
		w.Write("~/src/other/scratch.yaml", config)
		other := func(args ...string) world.Result {
			return w.Do(world.Cmd{Args: append([]string{"scratch"}, args...), Dir: "~/src/other"}).Expect(0)
		}
		urls := func(a app) []string { return []string{a.BaseURL, a.Needs[0].BaseURL} }
		usual := urls(detach(t, w, "web"))
		w.Scratch("down").Expect(0)
		taken := urls(described(t, other("up", "web", "-d", "--json").Stdout))
		assert.NotEqual(t, usual, taken)
		got := urls(detach(t, w, "web"))
		// The paths are random, so once in 200 runs the other checkout has one of the ports.
		if !slices.Contains(taken, usual[0]) && !slices.Contains(taken, usual[1]) {
			assert.Equal(t, usual, got)
		}
		other("down")
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestAClientKeepsAStackFromBeingIdleButItsOwnAppsDoNot(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		world.Need(t, "bash")
		// web connects to db for good, and then waits at a gate, so that the client is there before the stack is up.
		w.Write("scratch.yaml", "apps: {db: {run: testapp}, web: {needs: [db], run: bash web.sh}}")
		w.Write("web.sh", "exec 3<>/dev/tcp/127.0.0.1/$DB_PORT; echo db at $DB_PORT; cat gate; exec testapp")
		w.Run("mkfifo", "gate").Expect(0)
		up := w.Start("scratch", "up", "web", "--idle", "1ms")
		words := strings.Fields(up.WaitFor("db at "))
		conn, err := net.Dial("tcp", "127.0.0.1:"+words[len(words)-1])
		require.NoError(t, err)
		defer conn.Close()
		w.Run("sh", "-c", ": > gate").Expect(0)
		up.WaitFor("web: up at")

		// The answer comes in pieces, over a hundred times the idle time.
		fmt.Fprint(conn, "GET /endless?pause=10ms HTTP/1.0\r\n\r\n")
		_, err = io.CopyN(io.Discard, conn, 11*4096)
		require.NoError(t, err)
		up.SoFar().Lacks("not used")
		require.NoError(t, conn.Close())
		up.Wait().Expect(0, "not used for 1ms")
		w.AssertNothingLeft()
	})
}

func TestAStackEndsWithItsWorktree(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		world.Need(t, "git")
		w.Write("backend/scratch.yaml", "apps: {db: {run: testapp}, web: {needs: [db], build: 'true', run: testapp}}")
		w.Run("sh", "-ec", `git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
			git worktree add -q inner`).Expect(0)
		kept := detach(t, w, "db")
		w.Do(world.Cmd{Args: []string{"scratch", "up", "web", "-d"}, Dir: "inner/backend"}).Expect(0)
		require.Len(t, w.Roots(), 3)
		builds := func() []string {
			found, _ := filepath.Glob(w.Base + "/scratchkit-cache/*/build/web") // the pattern is valid
			return found
		}
		require.Len(t, builds(), 1)
		w.Run("git", "worktree", "remove", "inner").Expect(0)
		world.Eventually(t, func() error {
			if left := append(w.Roots(), builds()...); len(left) > 1 {
				return fmt.Errorf("these are left: %v", left)
			}
			return nil
		})
		w.Scratch("status").Expect(0, kept.Root)
		require.NoError(t, os.RemoveAll(w.Checkout))
		w.AssertNothingLeft()
	})
}

func TestAStackEndsWithItsControlSocket(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		require.NoError(t, os.Remove(detach(t, w, "web").Control))
		w.AssertNothingLeft()

		web := detach(t, w, "web")
		require.True(t, w.Kill(holderOf(t, w, web.Root), syscall.SIGSTOP))
		require.NoError(t, os.Remove(web.Control))
		w.Scratch("down").Expect(0, "web: its stack is down")
		assert.Empty(t, w.Roots())
		w.AssertNothingLeft()
	})
}

func TestDownTakesARootOfAnyCheckout(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		down := func(name string) world.Result {
			return w.Do(world.Cmd{Args: []string{"scratch", "down", name}, Dir: "/"})
		}
		web, admin := detach(t, w, "web"), detach(t, w, "admin")
		down("web").Expect(2, "no live stack", "a root from `scratch list`")
		down(filepath.Base(web.Needs[0].Root)).Expect(0, "db: its stack is down")
		assert.ElementsMatch(t, []string{admin.Root, admin.Needs[0].Root}, w.Roots())
		web = detach(t, w, "web")
		with(w, "SCRATCH_CONTROL="+web.Control, "scratch", "down", admin.Root).Expect(0, "admin: its stack is down")
		down(web.Root).Expect(0)

		run := w.Start("scratch", "run", "db", "--", "sh", "-c", "echo in $SCRATCH_ROOT; exec sleep 3600")
		root := strings.TrimSpace(strings.TrimPrefix(run.WaitFor("in "+w.Base), "in "))
		down(root).Expect(2, "not a live one", fmt.Sprint("process ", run.PID))
		assert.False(t, run.Exited())
		run.Signal(syscall.SIGTERM)
		run.Wait()
		w.AssertNothingLeft()
	})
}

func TestEveryVerbNamesASuspendedKeeperAndDownEndsIt(t *testing.T) {
	world.Slow(t)
	each(t, func(t *testing.T, w *world.World) {
		web := detach(t, w, "web")
		waiting := []*world.Proc{
			w.Start("scratch", "logs", "web", "-f"),
			w.Start("scratch", "run", "db", "--reuse", "--", "sh", "-c", "echo under way; exec sleep 3600"),
		}
		waiting[0].WaitFor("testapp listening")
		waiting[1].WaitFor("under way")
		keeper := holderOf(t, w, web.Root)
		require.True(t, w.Kill(keeper, syscall.SIGSTOP))
		for _, verb := range append(verbsFor("web")[1:], []string{"up", "web", "-d"}, []string{"stop"}) {
			waiting = append(waiting, w.Start(append([]string{"scratch"}, verb...)...))
		}
		for _, verb := range waiting {
			verb.Wait().Expect(4, fmt.Sprintf("process %d, which holds the stack, has not answered", keeper))
		}
		with(w, "SCRATCH_CONTROL="+web.Control, "scratch", "down", "db").Expect(0, "db: its stack is down")
		assert.Empty(t, w.Roots())
		w.AssertNothingLeft()
	})
}

func TestDownEndsAStackWhoseProcessesAreAllSuspended(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		detach(t, w, "web")
		for _, p := range w.Processes() {
			w.Kill(p.PID, syscall.SIGSTOP)
		}
		w.Scratch("down").Expect(0, "web: its stack is down")
		assert.Empty(t, w.Roots())
		w.AssertNothingLeft()
	})
}

func TestDownKillsAKeeperThatStaysSilent(t *testing.T) {
	world.Slow(t)
	each(t, func(t *testing.T, w *world.World) {
		web := detach(t, w, "web")
		// A socket that nobody serves stands for a keeper that hangs, which no signal brings back.
		mute := web.Control + ".mute"
		w.Listen("unix", mute)
		require.NoError(t, os.Chown(mute, w.UID, w.GID))
		require.NoError(t, os.Rename(mute, web.Control))
		w.Scratch("down").Expect(0, "web: its stack is down")
		assert.Empty(t, w.Roots())
		w.AssertNothingLeft()
	})
}

func TestASlowBuildIsNotTakenForSilence(t *testing.T) {
	world.Slow(t)
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {web: {run: testapp, build: sh build.sh}}")
		w.Write("build.sh", "true")
		w.Scratch("up", "web", "-d").Expect(0)
		w.Write("build.sh", "sleep 13") // longer than a stack may be silent
		w.Scratch("restart", "--build").Expect(0)
		w.Scratch("down").Expect(0)
	})
}

// startGated starts `up -d`, and returns once its build waits at a gate that never opens.
func startGated(w *world.World) *world.Proc {
	w.Write("scratch.yaml", "apps: {web: {run: testapp, build: sh -c 'echo building > started; cat gate'}}")
	w.Run("mkfifo", "gate", "started").Expect(0)
	up := w.Start("scratch", "up", "web", "-d")
	w.Run("cat", "started").Expect(0)
	return up
}

func TestDownEndsAStackThatIsBooting(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		up := startGated(w)
		w.Scratch("status").Expect(2, "no live stack")
		w.Scratch("down", "web").Expect(0)
		up.Wait().Expect(4, "the stack was stopped")
		w.AssertNothingLeft()
	})
}

func TestUpNamesAKeeperThatWasSuspendedDuringTheBoot(t *testing.T) {
	world.Slow(t)
	each(t, func(t *testing.T, w *world.World) {
		first := startGated(w)
		keeper := holderOf(t, w, w.Roots()[0])
		require.True(t, w.Kill(keeper, syscall.SIGSTOP))
		named := fmt.Sprintf("process %d, which holds the stack, has not answered", keeper)
		w.Scratch("up", "web", "-d").Expect(4, named)
		first.Wait().Expect(4, named)
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestStopAndStartKeepTheDataAndTheLogShowsEachBoot(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		web := detach(t, w, "web")
		db, webPID := web.Needs[0], web.get(t, "/pid")
		w.Write(db.Root+"/data", "by hand\n")
		w.Scratch("logs").Expect(0).Lacks("--- boot")
		w.Scratch("stop", "db").Expect(0, "db: stopped")
		_, err := net.Dial("tcp", strings.TrimPrefix(db.BaseURL, "http://"))
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		w.Scratch("status", "db").Expect(0, `"stopped":true`)
		w.Scratch("start", "db").Expect(0, "db: up")
		w.Scratch("status").Expect(0).Lacks("stopped")
		assert.Equal(t, "by hand\n", db.get(t, "/file/data"))
		assert.Equal(t, webPID, web.get(t, "/pid"))

		w.Run(world.MageBin(t), "scratch:stop", "db", "scratch:start", "db").Expect(0, "db: stopped", "db: up")
		assert.Regexp(t, `^db \| --- boot 3, at [\d:]+ ---\ndb \| testapp listening.*\n$`,
			w.Scratch("logs", "db", "--tail", "2").Expect(0).Stdout)
		assert.Regexp(t, `^db \| testapp.*\nweb \| testapp.*\n$`, w.Scratch("logs", "--tail=1").Expect(0).Stdout)
		w.Scratch("logs", "--tail", "some").Expect(2, "use a number of lines")
		follower := w.Start("scratch", "logs", "db", "-f", "--tail", "1")
		follower.WaitFor("testapp listening")
		w.Scratch("restart", "db").Expect(0)
		follower.WaitFor("boot 4")

		w.Scratch("stop", "db").Expect(0)
		w.Scratch("down").Expect(0)
		follower.Wait().Expect(0).Lacks("boot 3")
		w.AssertNothingLeft()
	})
}
