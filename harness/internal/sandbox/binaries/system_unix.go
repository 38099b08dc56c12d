//go:build linux || darwin

package binaries

import "golang.org/x/sys/unix"

// canRun is false on a file system that is mounted noexec.
func canRun(program string) bool { return unix.Access(program, unix.X_OK) == nil }

func diskSpace(dir string) (size, free int64, _ error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return int64(disk.Blocks * uint64(disk.Bsize)), int64(disk.Bavail * uint64(disk.Bsize)), err
}
