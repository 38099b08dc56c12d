//go:build integration && linux

package safe

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAGroupLookUpThroughSystemdIsQuiet(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		getent := world.Need(t, "getent")
		w.Replace("/etc/nsswitch.conf", "passwd: files systemd\ngroup: files systemd\n")
		// Replace has given the world its own mounts, so this /run is private.
		require.NoError(t, w.Inside(func() error {
			if err := syscall.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"); err != nil {
				return err
			}
			return errors.Join(os.MkdirAll("/run/systemd/userdb", 0o755), os.Mkdir("/run/userdb", 0o755),
				os.WriteFile("/run/userdb/guests.group", []byte(`{"groupName": "guests", "gid": 4321}`), 0o644))
		}))
		const entry = "guests:x:4321:"
		if w.Run(getent, "group", "guests").Code != 0 {
			world.Skip(t, "libnss-systemd is not installed")
		}
		configure(w, "suites: {lookup: {run: "+getent+" group guests}}")
		for _, level := range []string{"kernel", "landlock"} {
			w.Env["SCRATCH_GUARD"] = level
			w.Scratch("test", "lookup").Expect(0, entry)
		}
	})
}
