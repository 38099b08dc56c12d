//go:build unix

package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func stampOf(info fs.FileInfo) stamp {
	st := info.Sys().(*syscall.Stat_t)
	id := fileID{uint64(st.Dev), st.Ino} //nolint:unconvert // narrower on some systems
	return stamp{id: id, changed: changeTime(st), modified: info.ModTime().UnixNano(), size: st.Size}
}

func ownerOf(info fs.FileInfo) (uid, gid int) {
	st := info.Sys().(*syscall.Stat_t)
	return int(st.Uid), int(st.Gid)
}

func linkCount(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// openFile follows no link. It also saves the system calls with which os.OpenFile tries to poll the file.
func openFile(path string, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		} else if !errors.Is(err, unix.EINTR) {
			return nil, pathError("open", path, err)
		}
	}
}

// holdForks delays the start of processes. A child forked while a program is open for writing makes starting that
// program fail with ETXTBSY.
func holdForks() (release func()) {
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}

// hardLink links to a symbolic link itself, which os.Link does not do on macOS.
func hardLink(first, path string) error {
	return pathError("link", path, unix.Linkat(unix.AT_FDCWD, first, unix.AT_FDCWD, path, 0))
}

func setModified(path string, e *entry) error {
	t := unix.NsecToTimespec(e.Modified)
	err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
	return pathError("set the time of", path, err)
}

// tryMappedWrite reports whether a write through mmap sets a file's times. It reads the page first, because tmpfs
// notices only a write that is the page's first use.
func tryMappedWrite(probe string) bool {
	f, err := openFile(probe, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return false
	}
	defer f.Close()
	old := time.Unix(1<<30, 0)
	if _, err := f.Write([]byte{1}); err != nil {
		return false
	}
	page, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	if page[0] == 1 && os.Chtimes(probe, old, old) == nil {
		page[0] = 2
	}
	wrote := page[0] == 2
	unmapErr := unix.Munmap(page)
	info, err := f.Stat()
	return wrote && unmapErr == nil && err == nil && !info.ModTime().Equal(old)
}

// IsDiskFull reports whether an error comes from a lack of space.
func IsDiskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
