//go:build integration && linux

package apps

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// killWithHelpers kills a run with its janitor and its supervisors, so that none can clean up after another.
func killWithHelpers(t *testing.T, w *world.World, run *world.Proc, root string) {
	t.Helper()
	find(t, w, "role=janitor "+root)
	w.KillWithChildren(run)
}

func age(t *testing.T, path string, by time.Duration) {
	t.Helper()
	then := time.Now().Add(-by)
	require.NoError(t, filepath.WalkDir(path, func(path string, _ os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chtimes(path, then, then)
	}))
}

func TestTheNextStartSweepsAKilledRunAndNothingElse(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		stubborn(w)
		live, liveRoot := hold(w)
		liveDaemon := find(t, w, "sleep 987")[0]
		killed, staleRoot := hold(w)
		killWithHelpers(t, w, killed, staleRoot)
		require.Len(t, find(t, w, "sleep 987"), 2, "the daemon has outlived its supervisor")

		w.Run("cp", "-a", staleRoot, w.Base+"/copy-skaaaaaaaa").Expect(0)
		decoys := []string{
			w.Base + "/copy-skaaaaaaaa/daemon",
			w.Write(w.Base+"/web-skbbbbbbbb/notes", "named like a root"),
			w.Write(w.Base+"/plain/notes", "beside the roots"),
			w.Symlink(w.Home, w.Base+"/web-skcccccccc") + "/notes.txt",
		}
		for _, dir := range []string{liveRoot, w.Base + "/web-skbbbbbbbb", w.Base + "/plain"} {
			age(t, dir, 1000*time.Hour)
		}
		stranger := w.Start("sleep", "984")

		list := w.Scratch("list").Expect(0).Output()
		assert.Regexp(t, `stale +web .*`+staleRoot, list)
		assert.Regexp(t, `live +web .*`+liveRoot, list)
		require.DirExists(t, staleRoot, "list changes nothing")

		suite(w, "true").Expect(0)
		assert.NoDirExists(t, staleRoot)
		assert.Equal(t, []world.Process{liveDaemon}, find(t, w, "sleep 987"))
		assert.False(t, stranger.Exited())
		for _, decoy := range decoys {
			assert.FileExists(t, decoy)
		}
		w.Scratch("sweep", "--all").Expect(0, "in use  "+liveRoot, "removed 0")
		assert.FileExists(t, liveRoot+"/daemon")
		w.Write("go", "")
		live.Wait().Expect(0)
	})
}

func TestSweepReportsWhatItEnded(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		stubborn(w)
		for _, door := range doors {
			run, root := hold(w)
			killWithHelpers(t, w, run, root)
			w.Run(door.args(t, "sweep")...).Expect(0, "removed "+root).Lacks("ended 0")
			w.AssertNothingLeft()
		}
	})
}

func TestKeptRootsStayForADay(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		app(w, "run: testapp", oneRoot)
		w.Env["SCRATCH_KEEP"] = "failed"
		suite(w, "true").Expect(0)
		assert.Empty(t, w.Roots())

		r := suite(w, "exit 7").Expect(1, "exit code 7")
		require.Len(t, w.Roots(), 1)
		failed := w.Roots()[0]
		r.Expect(1, "kept "+failed)
		assert.Contains(t, w.Read(failed+"/.scratchkit/log"), "testapp listening")

		run, killed := hold(w)
		find(t, w, "role=janitor")
		run.Signal(syscall.SIGKILL)
		w.AssertNoProcesses()
		assert.Equal(t, 2, strings.Count(w.Scratch("list").Expect(0).Output(), "kept "))

		age(t, failed, 25*time.Hour)
		age(t, killed, 23*time.Hour)
		w.Scratch("sweep").Expect(0)
		assert.Equal(t, []string{killed}, w.Roots())

		w.Write("~/other/scratch.yaml", "apps: {}\n")
		w.Do(world.Cmd{Args: []string{"scratch", "sweep", "--all"}, Dir: "~/other"}).Expect(0, "removed 0")
		w.Scratch("sweep", "--all").Expect(0, "removed "+killed)

		w.Env["SCRATCH_KEEP"] = "always"
		suite(w, "true").Expect(2, "SCRATCH_KEEP")
		w.AssertNothingLeft()
	})
}

func TestBuildsAndSharedHomesLastUntilSweptAndNeverWhileInUse(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("build.sh", "#!/bin/sh\nprintf b >> \"$SCRATCH_BUILD/count\"\n")
		w.Write("init.sh", "#!/bin/sh\nprintf s >> \"$FLEET_MODELS_DIR/count\"\n"+
			"cat \"$SCRATCH_BUILD/count\" \"$FLEET_MODELS_DIR/count\" > \"$SCRATCH_ROOT/counts\"\n")
		app(w, "build: ./build.sh", "init: [./init.sh]", "run: testapp", "homes: {models: shared}")
		counts := func() string { return suite(w, "testapp get /file/counts").Expect(0).Stdout }

		run, root := hold(w)
		assert.Equal(t, "bbss\n", counts())
		assert.Equal(t, "b", w.Read(root+"/.scratchkit/build/count"), "a build disturbed a running copy")
		w.Scratch("sweep", "--all").Expect(0, "/build/web", "/shared/models", "removed 0")
		w.Write("go", "")
		run.Wait().Expect(0)

		age(t, w.Base, 8*24*time.Hour)
		assert.Equal(t, "bsss\n", counts())
		w.Scratch("sweep", "--all").Expect(0, "/build/web", "/shared/models")
		left, err := os.ReadDir(w.Base)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestAJanitorCleansUpAfterARunThatWasKilledBeforeItArrived(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	root := w.Mkdir(w.Base + "/web-skaaaaaaaa")
	// The pipe for its handshake has lost its reader by the time that it starts.
	const script = `mkfifo pipe; exec 3<>pipe 2>pipe 3<&-
		SCRATCHKIT_HANDSHAKE=1 scratch copy --scratchkit-role=janitor "$0" 0 false </dev/null`
	w.Run("sh", "-ec", script, root).Expect(0)
	assert.NoDirExists(t, root)
}
