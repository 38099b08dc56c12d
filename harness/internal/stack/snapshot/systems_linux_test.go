//go:build integration

package snapshot

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// runAgain runs tests of this package as the world's user, in its temporary directory.
func runAgain(t *testing.T, w *world.World, pattern string) world.Result {
	self, err := os.Executable()
	require.NoError(t, err)
	w.Write("go.mod", "module github.com/scratchkit/scratchkit\n") // package world looks for it
	return w.Run(w.Copy(self, w.Dir+"/snapshot.test"), "-test.v", "-test.run", pattern)
}

const restoreTests = "^Test(AfterAnyChanges|ARestoreReads|AWriteWithin|HolesStay)"

func TestRestoresAreExactForAnUnprivilegedUser(t *testing.T) {
	runAgain(t, world.Unprivileged(t), restoreTests).Expect(0, "--- PASS: TestAfterAnyChanges")
}

// On tmpfs, the times of a file do not show a write through mmap.
func TestRestoresAreExactOnTmpfs(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Mount("tmpfs", w.Tmp, "tmpfs", 0, "size=2g,mode=1777")
		runAgain(t, w, restoreTests).Expect(0, "--- PASS: TestAfterAnyChanges")
	})
}

func TestARestoreStopsAtAMount(t *testing.T) {
	w := world.New(t)
	d := newDir(t, w.Mkdir(w.Dir+"/root"))
	w.Write(d.Path+"/data/saved", "ours")
	image := save(t, d)
	w.Write(w.Dir+"/outside/file", "not ours")
	w.Mount(w.Dir+"/outside", d.Path+"/data", "", syscall.MS_BIND, "")
	before := describe(t, w.Dir+"/outside")
	assert.ErrorContains(t, w.Inside(func() error { return d.Restore(t.Context(), image, "app") }), "mounted there")
	assert.Equal(t, before, describe(t, w.Dir+"/outside"))
}
