//go:build unix && !linux

package snapshot

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

const canMakeSockets = false

// changeTime is unknown, so every file is compared. Nothing here would show a write through mmap.
func changeTime(*syscall.Stat_t) int64 { return 0 }

func makeSpecial(path string, _ fs.FileMode) error {
	return pathError("make", path, unix.Mkfifo(path, 0o600))
}
