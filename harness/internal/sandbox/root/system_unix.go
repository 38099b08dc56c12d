//go:build unix

package root

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// defaultBase ignores TMPDIR, which is often too long for the path of a socket.
func defaultBase() (parent, name string) { return "/tmp", "scratchkit-" + strconv.Itoa(os.Geteuid()) }

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func ownedByCaller(info fs.FileInfo) bool { return owner(info) == os.Geteuid() }

func openToAll(info fs.FileInfo) bool { return info.Mode()&0o002 != 0 }

func closedToOthers(info fs.FileInfo) bool { return info.Mode()&0o077 == 0 }

// tryLock locks a directory or file itself, so that there is no lock file to lose.
func tryLock(path string, shared bool) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	how := unix.LOCK_EX
	if shared {
		how = unix.LOCK_SH
	}
	fd := int(f.Fd())
	if err := unix.Flock(fd, how|unix.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
			return nil, errLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	unlock = func() {
		// Closing is not enough while a child between fork and exec shares the descriptor.
		_ = unix.Flock(fd, unix.LOCK_UN)
		f.Close()
	}
	// The last holder may have removed it.
	held, _ := f.Stat()
	if named, _ := os.Lstat(path); !os.SameFile(held, named) {
		unlock()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: fs.ErrNotExist}
	}
	return unlock, nil
}
