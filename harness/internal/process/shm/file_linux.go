package shm

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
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

// reserve fails with EADDRINUSE while any process has reserved the same path. It binds an abstract socket, which
// leaves no file behind and ends with the process.
func reserve(path string) (release func(), _ error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("@scratchkit-new-%x", sha256.Sum256([]byte(device(filepath.Dir(path))+path)))
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: name}); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return func() { unix.Close(fd) }, nil
}
