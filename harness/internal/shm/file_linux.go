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

// inode tells a file from a later one of the same name, and is "" if there is none. Before Linux 5.18 tmpfs does not
// say when a file was created, and born is then the time of its last change.
func inode(path string) (id string, born time.Time) {
	var st unix.Statx_t
	const wanted = unix.STATX_INO | unix.STATX_CTIME | unix.STATX_BTIME
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, wanted, &st) != nil {
		return "", time.Time{}
	}
	if st.Mask&unix.STATX_BTIME == 0 {
		return fmt.Sprint(st.Ino), time.Unix(st.Ctime.Sec, int64(st.Ctime.Nsec))
	}
	return fmt.Sprint(st.Ino, st.Btime.Sec, st.Btime.Nsec), time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}
