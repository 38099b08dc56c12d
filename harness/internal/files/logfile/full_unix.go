//go:build unix

package logfile

import "golang.org/x/sys/unix"

// DiskFull reports whether output may have been lost because the disk is full.
func (f File) DiskFull() bool {
	var st unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &st) == nil && st.Blocks > 0 && st.Bavail == 0
}
