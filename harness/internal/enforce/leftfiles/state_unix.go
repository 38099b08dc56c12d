//go:build unix

package leftfiles

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// stateOf changes with any edit of a file, even one that restores its size and its time. It is "" for a missing file.
func stateOf(path string) string {
	var st unix.Stat_t
	switch {
	case unix.Lstat(path, &st) != nil:
		return ""
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		return "directory"
	}
	return fmt.Sprint(st.Ino, st.Mode, st.Size, st.Mtim.Nano(), st.Ctim.Nano())
}
