//go:build linux || darwin

package binaries

import (
	"time"

	"golang.org/x/sys/unix"
)

// bootTime is late by the time that Linux has been suspended, which only makes go link sooner again.
func bootTime() (time.Time, error) {
	var uptime unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime)
	return time.Now().Add(-time.Duration(uptime.Nano())), err
}

// canRun is false on a file system that is mounted noexec.
func canRun(program string) bool { return unix.Access(program, unix.X_OK) == nil }

func diskSpace(dir string) (size, free int64, _ error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return int64(disk.Blocks * uint64(disk.Bsize)), int64(disk.Bavail * uint64(disk.Bsize)), err
}
