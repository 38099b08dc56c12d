//go:build integration && linux

package released

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/magefiles/project"
	"github.com/scratchkit/scratchkit/ports"
	"github.com/scratchkit/scratchkit/testdata/world"
)

// The build and the init each add a letter to a file that outlives the run, and the suite prints both files.
const countingApp = `apps:
  web:
    build: [sh, -c, 'printf b >> "$SCRATCH_BUILD/count"']
    init:
      - [sh, -c, 'printf s >> "$FLEET_MODELS_DIR/count"']
      - [sh, -c, 'cat "$SCRATCH_BUILD/count" "$FLEET_MODELS_DIR/count" > "$SCRATCH_ROOT/counts"']
    run: [sh, -c, 'sleep 3600 & echo up; wait']
    ready: {log: up}
    homes: {models: shared}
    suite: [sh, -c, 'cat "$SCRATCH_ROOT/counts"']
`

func TestWhatTheReleaseKeptIsListedReusedAndSwept(t *testing.T) {
	t.Parallel()
	old := checkout(t) + "/scratch"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", countingApp)
		first := w.Do(world.Cmd{Args: []string{old, "run", "web"}, Env: []string{"SCRATCH_KEEP=1"}}).Expect(0)
		require.Equal(t, "bs", first.Stdout)
		require.Len(t, w.Roots(), 1)
		kept := w.Roots()[0]

		assert.Regexp(t, `kept +web .*`+kept+` +`+w.Checkout, w.Scratch("list").Expect(0).Output())
		assert.Equal(t, "bbss", w.Scratch("run", "web").Expect(0).Stdout, "the build cache and the shared home")
		w.Scratch("sweep").Expect(0)
		require.Equal(t, []string{kept}, w.Roots())

		// The release uses the caches last, so that the sweep finds them as that version leaves them.
		assert.Equal(t, "bbbsss", w.Run(old, "run", "web").Expect(0).Stdout)
		w.Scratch("sweep", "--all").Expect(0, "removed "+kept, "/build/web", "/shared/models")
		left, err := os.ReadDir(w.Base)
		require.NoError(t, err)
		assert.Empty(t, left)
		w.AssertNothingLeft()
	})
}

func TestALiveRunOfTheReleaseIsSparedAndAKilledOneIsSwept(t *testing.T) {
	t.Parallel()
	old := checkout(t) + "/scratch"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", countingApp)
		run := w.Start(old, "up", "web", "--json")
		run.WaitFor(`"baseURL"`)
		require.Len(t, w.Roots(), 1)
		root := w.Roots()[0]
		assert.Regexp(t, `live +web .*`+root, w.Scratch("list").Expect(0).Output())
		w.Scratch("sweep", "--all").Expect(0, "in use  "+root, "removed 0")

		w.KillWithChildren(run)
		require.NotEmpty(t, w.Processes(), "the app's child has outlived the supervisor")
		assert.Regexp(t, `stale +web .*`+root, w.Scratch("list").Expect(0).Output())
		w.Scratch("sweep").Expect(0, "removed "+root).Lacks("ended 0")
		w.AssertNothingLeft()
	})
}

func TestTheReleasedConfigFilesLoad(t *testing.T) {
	t.Parallel()
	source, loaded := checkout(t)+"/src", map[string]int{}
	require.NoError(t, filepath.WalkDir(source, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != "scratch.yaml" && d.Name() != "dev-ports.yaml" {
			return err
		}
		loaded[d.Name()]++
		t.Run(strings.TrimPrefix(path, source+"/"), func(t *testing.T) {
			if d.Name() == "dev-ports.yaml" {
				registry, err := ports.Load(path)
				require.NoError(t, err)
				assert.Len(t, registry.Entries, 2)
				return
			}
			p, err := project.Load(filepath.Dir(path))
			require.NoError(t, err)
			assert.NoError(t, p.Check())
		})
		return nil
	}))
	assert.Equal(t, map[string]int{"scratch.yaml": 14, "dev-ports.yaml": 1}, loaded)
}

func TestALiveRunOfTheReleaseOutlastsASweepOfACopyAndTheLossOfItsLockFiles(t *testing.T) {
	t.Parallel()
	old := checkout(t) + "/scratch"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", countingApp)
		run := w.Start(old, "up", "web", "--json")
		run.WaitFor(`"baseURL"`)
		w.Run("cp", "-a", w.Base, w.Dir+"/copy").Expect(0)
		w.Do(world.Cmd{Args: []string{"scratch", "sweep"}, Env: []string{"SCRATCH_BASE=" + w.Dir + "/copy"}}).
			Expect(0, "removed 1", "ended 0")
		w.Run("find", w.Base+"/scratchkit-cache", "-name", "*.use", "-delete").Expect(0)
		w.Scratch("sweep", "--all").Expect(0, "/shared/models", "removed 0")
		assert.False(t, run.Exited())
	})
}

func TestAnUpToDateBuildOfTheReleaseIsKept(t *testing.T) {
	t.Parallel()
	old := checkout(t) + "/scratch"
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", strings.Replace(countingApp, `'printf b >> "$SCRATCH_BUILD/count"'`,
			`'cd "$SCRATCH_BUILD"; test -e count || printf $$BY > count'`, 1))
		w.Do(world.Cmd{Args: []string{old, "run", "web"}, Env: []string{"BY=old"}}).Expect(0)
		r := w.Do(world.Cmd{Args: []string{"scratch", "run", "web"}, Env: []string{"BY=new"}}).Expect(0)
		assert.Equal(t, "oldss", r.Stdout)
	})
}
