package shm

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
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

// idSpace names the set of System V ids that this process sees. A new namespace may get the number of an old one, but
// its container's first process then has another start time.
var idSpace = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // what cannot be read is the same at every reading
	namespace, _ := os.Readlink("/proc/self/ns/ipc")
	first, _ := proc.Stat(1)
	return fmt.Sprint(string(boot), namespace, first.Started)
})

// remove ignores errors, because the program has usually removed the object itself.
func (o object) remove() {
	calls := map[ObjectKind]uintptr{Segment: unix.SYS_SHMCTL, Semaphores: unix.SYS_SEMCTL, Queue: unix.SYS_MSGCTL}
	// semctl has the command as its third argument, and the others as their second.
	_, _, _ = unix.Syscall(calls[o.kind], uintptr(o.id), unix.IPC_RMID, unix.IPC_RMID)
}
