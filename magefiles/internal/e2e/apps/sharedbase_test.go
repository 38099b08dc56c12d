//go:build integration && linux

package apps

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// counting adds a letter to a file in its shared home at every start.
const counting = `apps:
  web:
    init: [[sh, -c, 'printf x >> "$FLEET_MODELS_DIR/count"; cp "$FLEET_MODELS_DIR/count" "$SCRATCH_ROOT"']]
    run: testapp
    homes: {models: shared}
    ` + oneRoot

func TestTwoProjectsMountedAtOnePathShareNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		enter := func(project string) {
			w.Write(w.Dir+"/"+project+"/scratch.yaml", counting)
			w.Mount(w.Dir+"/"+project, w.Checkout, "", syscall.MS_BIND, "")
		}
		count := func() string { return suite(w, "cat $SCRATCH_ROOT/count").Expect(0).Stdout }
		world.ScratchBin(t)
		enter("shop")
		w.Run("env", "SCRATCH_KEEP=1", "scratch", "run", "web", "--", "true").Expect(0)
		enter("blog")
		assert.Equal(t, "x", count())
		assert.Equal(t, "xx", count())
		w.Scratch("sweep", "--all").Expect(0, "removed 1")
		assert.Len(t, w.Roots(), 1)
		assert.Equal(t, "x", count())

		// A new clone in the same place is the same checkout.
		require.NoError(t, os.Rename(w.Dir+"/shop", w.Dir+"/old"))
		enter("shop")
		assert.Equal(t, "xx", count())
		w.Scratch("sweep", "--all").Expect(0, "removed 2")
		enter("blog")
		assert.Equal(t, "xx", count())
	})
}

func TestASweepOfACopyOfTheBaseEndsNoProcess(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		app(w, "run: testapp", oneRoot)
		run, root := hold(w)
		w.Run("cp", "-a", w.Base, w.Dir+"/copy").Expect(0)
		w.Do(world.Cmd{Args: []string{"scratch", "sweep"}, Env: []string{"SCRATCH_BASE=" + w.Dir + "/copy"}}).
			Expect(0, "removed 1", "ended 0")
		assert.DirExists(t, root)
		w.Write("go", "")
		run.Wait().Expect(0)
	})
}

func TestASharedHomeInUseIsSparedWithoutItsLockFile(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", counting)
		run, _ := hold(w)
		w.Run("find", w.Base+"/scratchkit-cache", "-type", "f", "-empty", "-delete").Expect(0)
		w.Scratch("sweep", "--all").Expect(0, "/shared/models", "removed 0")

		// This run makes a new lock file, which the first does not hold.
		suite(w, "true").Expect(0)
		w.Scratch("sweep", "--all").Expect(0, "/shared/models", "removed 0")
		files, _ := filepath.Glob(w.Base + "/scratchkit-cache/*/shared/models/count")
		assert.Len(t, files, 1)

		w.Write("go", "")
		run.Wait().Expect(0)
		w.Scratch("sweep", "--all").Expect(0, "removed 1")
	})
}
