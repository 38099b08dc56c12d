//go:build unix

package logfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// Create makes a log that several processes can append to.
func Create(path string) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	return File{File: f, boots: new(boots)}, err
}

// DiskFull reports whether output may have been lost because the disk is full.
func (f File) DiskFull() bool {
	var st unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &st) == nil && st.Blocks > 0 && st.Bavail == 0
}
