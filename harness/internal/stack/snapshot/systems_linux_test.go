//go:build integration

package snapshot

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// runAgain runs tests of this package as the world's user, in its temporary directory.
func runAgain(t *testing.T, w *world.World, pattern string, flags ...string) world.Result {
	self, err := os.Executable()
	require.NoError(t, err)
	w.Write("go.mod", "module github.com/scratchkit/scratchkit\n") // package world looks for it
	return w.Run(append([]string{w.Copy(self, w.Dir+"/snapshot.test"), "-test.v", "-test.run", pattern}, flags...)...)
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

func TestOnTmpfsAccessTimesSpareTheFilesThatNothingMapped(t *testing.T) {
	for flags, spares := range map[uintptr]bool{syscall.MS_RELATIME: true, syscall.MS_NOATIME: false} {
		w := world.New(t)
		w.Mount("tmpfs", w.Tmp, "tmpfs", flags, "size=2g,mode=1777")
		runAgain(t, w, restoreTests, "-access-times").Expect(0, "--- PASS: TestAfterAnyChanges")

		// That test reads every file after each restore, which would hide a mapping that went unnoticed.
		var top string
		require.NoError(t, w.Inside(func() error {
			top = fmt.Sprintf("/proc/%d/task/%d/root%s/root", os.Getpid(), syscall.Gettid(), w.Tmp)
			return nil
		}))
		d := newDir(t, top)
		d.HonoursAccessTimes = true
		writeFile(t, top+"/mapped", "saved")
		writeFile(t, top+"/idle", "saved")
		image := save(t, d)
		restore := func() { require.NoError(t, d.Restore(t.Context(), image, "app")) }
		for range 3 {
			world.Eventually(t, func() error { // a stamp is kept once its clock tick is over
				restore()
				if spares && slices.ContainsFunc(d.stamps, func(s stamp) bool { return s.changed == 0 }) {
					return errors.New("a stamp was dropped")
				}
				return nil
			})
			require.NoError(t, writeMapped(top+"/mapped", 0))
			idle := statOf(t, top+"/idle")
			restore()
			assert.Equal(t, idle, statOf(t, top+"/idle"), "a comparison would have set its times")
			text, err := os.ReadFile(top + "/mapped")
			require.NoError(t, err)
			assert.Equal(t, "saved", string(text))
		}
		assert.Equal(t, spares, d.watchesAccess)
	}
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
