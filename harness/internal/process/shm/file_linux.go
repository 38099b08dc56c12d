package shm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

func device(path string) string {
	if path == Queues {
		return idSpace()
	}
	var st unix.Stat_t
	_ = unix.Stat(path, &st) // without the directory there are no entries
	return fmt.Sprint(st.Dev)
}

// inode tells a file from a later one of the same name, and is "" if there is none. Before Linux 5.18 tmpfs does not
// say when a file was created, and born is then the time of its last change.
func inode(path string) (id string, born time.Time) {
	dir, flags := unix.AT_FDCWD, unix.AT_SYMLINK_NOFOLLOW
	if name, isQueue := strings.CutPrefix(path, Queues+"/"); isQueue {
		fd, err := OpenQueue(name, unix.O_RDONLY, 0, nil)
		if errors.Is(err, unix.EACCES) {
			return "unreadable", time.Time{}
		} else if err != nil {
			return "", time.Time{}
		}
		defer unix.Close(fd)
		dir, path, flags = fd, "", unix.AT_EMPTY_PATH
	}
	var st unix.Statx_t
	const wanted = unix.STATX_INO | unix.STATX_CTIME | unix.STATX_BTIME
	if unix.Statx(dir, path, flags, wanted, &st) != nil {
		return "", time.Time{}
	}
	if st.Mask&unix.STATX_BTIME == 0 {
		return fmt.Sprint(st.Ino), time.Unix(st.Ctime.Sec, int64(st.Ctime.Nsec))
	}
	return fmt.Sprint(st.Ino, st.Btime.Sec, st.Btime.Nsec), time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}

// QueueLimits is the kernel's struct mq_attr.
type QueueLimits [64]byte

// OpenQueue calls mq_open. The name has no leading slash.
func OpenQueue(name string, flags int, mode uint32, limits *QueueLimits) (int, error) {
	text := append([]byte(name), 0)
	fd, _, errno := unix.Syscall6(unix.SYS_MQ_OPEN, uintptr(unsafe.Pointer(&text[0])), uintptr(flags), uintptr(mode),
		uintptr(unsafe.Pointer(limits)), 0, 0)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

func remove(path string) error {
	name, isQueue := strings.CutPrefix(path, Queues+"/")
	if !isQueue {
		return tree.Remove(path)
	}
	text := append([]byte(name), 0)
	_, _, errno := unix.Syscall(unix.SYS_MQ_UNLINK, uintptr(unsafe.Pointer(&text[0])), 0, 0)
	if errno != 0 && errno != unix.ENOENT {
		return &os.PathError{Op: "remove", Path: path, Err: errno}
	}
	return nil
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
