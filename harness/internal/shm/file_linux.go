package shm

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

func device(path string) string {
	var st unix.Stat_t
	_ = unix.Stat(path, &st) // without the directory there are no entries
	return fmt.Sprint(st.Dev)
}

// born is when a file was created. Before Linux 5.18 tmpfs does not say, and the result is the zero time.
func born(path string) time.Time {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
	if err != nil || st.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}
