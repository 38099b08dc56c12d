package root

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// markInUse takes a record lock on a directory. Unlike flock, a record lock cannot block an app's own lock: only a
// write lock conflicts with it, and a directory cannot have a write lock. If locking fails, the lock file still
// protects the cache.
func markInUse(dir string) (unmark func()) {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return func() {}
	}
	_ = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
	return func() {
		// Closing is not enough while a child between fork and exec shares the descriptor.
		_ = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		f.Close()
	}
}

func markedInUse(dir string) bool {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// directoryID differs between a directory and every copy of it.
func directoryID(dir string) string {
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// holdsOpen reports whether another process has a file or directory with that name open.
func holdsOpen(pid int, name string) bool {
	fds, _ := proc.Numbers(proc.Path(pid, "fd")) // a process that is gone holds nothing
	return pid != os.Getpid() && slices.ContainsFunc(fds, func(fd int) bool {
		target, _ := os.Readlink(proc.Path(pid, "fd/"+strconv.Itoa(fd)))
		return filepath.Base(target) == name
	})
}
