//go:build integration && linux

package faults

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func tmpfs(t *testing.T, w *world.World, dir string, flags uintptr, limits string) {
	t.Helper()
	w.Mount("tmpfs", w.Mkdir(dir), "tmpfs", flags, fmt.Sprintf("mode=755,uid=%d,%s", w.UID, limits))
}

func TestAFullDiskIsNamedAndLeavesNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		// Each case gets a disk of its own, as the kernel may free a run's files after the run has ended.
		newDisk := func() { tmpfs(t, w, w.Base, 0, "size=256k,nr_inodes=32") }
		newDisk()
		expect := func(r world.Result, code int, says string) {
			t.Helper()
			r.Expect(code, says)
			assert.Empty(t, w.Run("find", w.Base, "-name", "web-*").Expect(0).Stdout)
			newDisk()
		}
		const full = "no space left on device"

		w.Write("big", strings.Repeat("x", 1<<20))
		for i := range 64 {
			w.Write(fmt.Sprint("many/", i), "")
		}
		for _, line := range []string{"fixtures: {a: big}", "templates: {a: big}", "fixtures: {a: many}"} {
			app(w, "run: testapp", line)
			expect(suite(w, "true"), 4, full)
		}

		// The app's error cannot be written to the log, so the harness must report the full disk.
		app(w, "run: testapp -flood 1")
		expect(suite(w, "true"), 4, "the disk that holds the root is full")

		app(w, "run: testapp", "suite: {isolate: false}")
		expect(suite(w, `cat big > "$SCRATCH_ROOT/filler" || true`), 0, "passed")
		w.Run("cp", "big", w.Base+"/filler").Expect(1)
		expect(suite(w, "true"), 4, full)
	})
}

func TestABaseThatCannotBeUsedIsRefused(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		world.NeedRoot(t, "give a folder to another user")
		const stranger = 4242
		foreign, open := w.Mkdir(w.Dir+"/foreign"), w.Mkdir(w.Dir+"/open")
		planted := w.Symlink(w.Tmp, w.Dir+"/planted")
		require.NoError(t, os.Chown(foreign, stranger, stranger))
		require.NoError(t, os.Lchown(planted, stranger, stranger))
		require.NoError(t, os.Chmod(open, 0o777))
		tmpfs(t, w, w.Dir+"/fixed", syscall.MS_RDONLY, "size=64k")
		cases := map[string]string{
			foreign:                          "belongs to user 4242",
			planted:                          "a link that belongs to user 4242",
			open:                             "can be changed by every user",
			w.Dir + "/fixed":                 "read-only file system",
			w.Dir + "/fixed/new":             "read-only file system",
			w.Write(w.Dir+"/file", ""):       "not a folder",
			w.Symlink("loop", w.Dir+"/loop"): "loop of links",
			"~/scratch":                      "inside the real home",
			"relative":                       "inside the real home",
		}
		cases[w.Symlink(w.Home, w.Dir+"/homeward")+"/scratch"] = "inside the real home"
		if w.UID != 0 {
			locked := w.Mkdir(w.Dir + "/locked")
			require.NoError(t, os.Chmod(locked, 0o555))
			cases[locked] = "permission denied"
		}
		app(w, "run: testapp")
		for base, says := range cases {
			w.Env["SCRATCH_BASE"] = base
			suite(w, "true").Expect(2, "SCRATCH_BASE", says)
		}
		for _, dir := range []string{foreign, open, w.Tmp} {
			requireEmpty(t, dir)
		}
	})
}

func TestTheUsersOwnLinkServesAsABase(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Env["SCRATCH_BASE"] = w.Symlink(w.Mkdir(w.Base), w.Dir+"/link")
		app(w, "run: testapp")
		suite(w, "testapp get /root").Expect(0, w.Base+"/web-")
	})
}

func TestCleanUpCrossesNoMount(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Replace("/etc/hosts", "127.0.0.1 localhost\n") // the run must start inside the namespace
		app(w, "run: testapp")
		run := w.Start("scratch", "run", "web", "--", "sh", "-c",
			`echo "$SCRATCH_ROOT/mounted"; while [ ! -e go ]; do sleep 0.05; done`)
		target := w.Mkdir(run.WaitFor("/mounted"))
		// A bind mount of the same device, which a comparison of devices would miss.
		w.Mount(w.Path("~/.fleet"), target, "", syscall.MS_BIND, "")
		w.Write("go", "")
		run.Wait().Expect(4, target, "unmount it first")
		assert.FileExists(t, w.Path("~/.fleet/vaults/real.md"))

		require.NoError(t, w.Inside(func() error { return syscall.Unmount(target, 0) }))
		w.Scratch("sweep").Expect(0, "removed 1")
	})
}
