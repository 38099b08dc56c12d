//go:build linux

package world

import (
	"fmt"
	"os"
	"syscall"

	"github.com/stretchr/testify/require"
)

// UseDefaultBase unsets SCRATCH_BASE, and returns the path of the default base. Later commands see Base there.
func (w *World) UseDefaultBase() string {
	w.t.Helper()
	NeedRoot(w.t, "mount the default base")
	delete(w.Env, "SCRATCH_BASE")
	base := fmt.Sprint(tempDir(), "/scratchkit-", w.UID)
	// The mount point stays, as any run of that user leaves it.
	if err := os.Mkdir(base, 0o711); !os.IsExist(err) {
		require.NoError(w.t, err)
		require.NoError(w.t, os.Chown(base, w.UID, w.GID))
	}
	w.Mount(w.Mkdir(w.Base), base, "", syscall.MS_BIND, "")
	return base
}
