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

// The init adds a letter to a file in the shared home, and the suite prints that file.
// The build's output is only a cache: another version may make it again, but must be able to sweep it.
const countingApp = `apps:
  web:
    build: [sh, -c, 'printf b > "$SCRATCH_BUILD/output"']
    init:
      - [sh, -c, 'printf s >> "$FLEET_MODELS_DIR/count"']
      - [sh, -c, 'cat "$SCRATCH_BUILD/output" "$FLEET_MODELS_DIR/count" > "$SCRATCH_ROOT/counts"']
    run: [sh, -c, 'sleep 3600 & echo up; wait']
    ready: {log: up}
    homes: {models: shared}
    suite: [sh, -c, 'cat "$SCRATCH_ROOT/counts"']
`

// withEachCommand runs test in new worlds, for the scratch command of every release.
func withEachCommand(t *testing.T, test func(t *testing.T, w *world.World, old string)) {
	t.Helper()
	eachRelease(t, func(t *testing.T, release string) {
		world.Each(t, func(t *testing.T, w *world.World) { test(t, w, release+"/scratch") })
	})
}

func TestWhatTheReleaseKeptIsListedReusedAndSwept(t *testing.T) {
	withEachCommand(t, func(t *testing.T, w *world.World, old string) {
		w.Write("scratch.yaml", countingApp)
		first := w.Do(world.Cmd{Args: []string{old, "run", "web"}, Env: []string{"SCRATCH_KEEP=1"}}).Expect(0)
		require.Equal(t, "bs", first.Stdout)
		require.Len(t, w.Roots(), 1)
		kept := w.Roots()[0]

		assert.Regexp(t, `kept +web .*`+kept+` +`+w.Checkout, w.Scratch("list").Expect(0).Output())
		assert.Equal(t, "bss", w.Scratch("run", "web").Expect(0).Stdout, "the shared home")
		w.Scratch("sweep").Expect(0)
		require.Equal(t, []string{kept}, w.Roots())
		assert.Equal(t, "bs", w.Read(kept+"/counts"))

		// The release uses the caches last, so that the sweep finds them as that version leaves them.
		assert.Equal(t, "bsss", w.Run(old, "run", "web").Expect(0).Stdout)
		w.Scratch("sweep", "--all").Expect(0, "removed "+kept, "/build/web", "/shared/models")
		left, err := os.ReadDir(w.Base)
		require.NoError(t, err)
		assert.Empty(t, left)
		w.AssertNothingLeft()
	})
}

func TestALiveRunOfTheReleaseIsSparedAndAKilledOneIsSwept(t *testing.T) {
	withEachCommand(t, func(t *testing.T, w *world.World, old string) {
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

func TestTheReleasedConfigFilesLoad(t *testing.T) { eachRelease(t, loadConfigFiles) }

func loadConfigFiles(t *testing.T, release string) {
	source, loaded := release+"/src", map[string]int{}
	require.NoError(t, filepath.WalkDir(source, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != "scratch.yaml" && d.Name() != "dev-ports.yaml" {
			return err
		}
		loaded[d.Name()]++
		t.Run(strings.TrimPrefix(path, source+"/"), func(t *testing.T) {
			if d.Name() == "dev-ports.yaml" {
				registry, err := ports.Load(path)
				require.NoError(t, err)
				assert.NotEmpty(t, registry.Entries)
				return
			}
			p, err := project.Load(filepath.Dir(path))
			require.NoError(t, err)
			assert.NoError(t, p.Check())
		})
		return nil
	}))
	assert.GreaterOrEqual(t, loaded["scratch.yaml"], 14)
	assert.NotZero(t, loaded["dev-ports.yaml"])
}

func TestALiveRunOfTheReleaseOutlastsASweepOfACopyAndTheLossOfItsLockFiles(t *testing.T) {
	withEachCommand(t, func(t *testing.T, w *world.World, old string) {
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

func TestTheConfigThatAReleaseWritesStillRuns(t *testing.T) {
	withEachCommand(t, func(_ *testing.T, w *world.World, old string) {
		w.Files(map[string]string{
			"go.mod":      "module example.com/app\n\ngo 1.26\n",
			"app_test.go": "package app\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {}\n",
		})
		w.Run(old, "init").Expect(0)
		w.Scratch("test", "--", "-v", ".").Expect(0, "--- PASS: TestA")
		w.Scratch("ports").Expect(0)
	})
}
