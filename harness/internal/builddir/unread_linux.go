package builddir

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// isUnread reports whether nothing has read a file since it was written, as is usual for a log. In doubt it reports
// false. Linux records the first read after a write unless the mount says noatime, which a read of our own finds out.
func isUnread(path string) bool {
	var before, after unix.Stat_t
	if unix.Lstat(path, &before) != nil || before.Mode&unix.S_IFMT != unix.S_IFREG ||
		before.Atim.Nano() >= before.Mtim.Nano() || before.Mtim.Nano() > time.Now().UnixNano() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	_, _ = f.Read(make([]byte, 1)) // if it fails, the time stays as it was
	return unix.Lstat(path, &after) == nil && after.Atim != before.Atim
}
