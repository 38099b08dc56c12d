package snapshot

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

const canMakeSockets = true

func changeTime(st *syscall.Stat_t) int64 { return st.Ctim.Nano() }

// makeSpecial makes a FIFO, or the file of a socket on which nothing listens.
func makeSpecial(path string, kind fs.FileMode) error {
	mode := uint32(unix.S_IFIFO)
	if kind == fs.ModeSocket {
		mode = unix.S_IFSOCK
	}
	return pathError("make", path, unix.Mknod(path, mode|0o600, 0))
}
