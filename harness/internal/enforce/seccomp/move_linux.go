package seccomp

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tmpfs"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// A test may rename or link a temporary file into its checkout, which works where that shares a disk with /tmp. From a
// root in memory the kernel would answer EXDEV. So the monitor copies the file, as mv does, and the new name appears in
// one step. The cost is that the file has a new inode: a link does not follow later changes, and neither does a
// descriptor in another process.

// crossMounts carries out a permitted rename or link between a root in memory and the disk of /tmp. It leaves any other
// call to the kernel, and also one that it cannot carry out. flags are those of renameat2.
func (c *call) crossMounts(from, to judge.File, flags uint) unix.Errno {
	inMemory := func(f judge.File) bool { return fspath.Below(f.Path, tmpfs.Base()) }
	onDisk, renames := from, from.Use == judge.Remove
	if inMemory(from) {
		onDisk = to
	}
	if inMemory(from) == inMemory(to) || onDisk.Path == "" || flags&^unix.RENAME_NOREPLACE != 0 ||
		mountOf(fspath.Nearest(filepath.Dir(onDisk.Path))) != mountOf("/tmp") {
		return 0
	}
	if c.User != nil || !c.hasWorkersAccount() {
		return 0 // the copy is made on several threads, with the supervisor's rights
	}
	if errno := cmp.Or(judge.WouldFail(from.Path, from.Use), judge.WouldFail(to.Path, to.Use)); errno != 0 {
		return errno
	}
	info, err := os.Lstat(from.Path)
	if err != nil {
		return judge.ErrnoOf(err)
	} else if !renames && info.IsDir() {
		return unix.EPERM
	} else if !renames {
		flags = unix.RENAME_NOREPLACE
	}
	draft := filepath.Join(filepath.Dir(to.Path), ".scratchkit-"+rand.Text())
	defer func() { _ = tree.Remove(draft) }() // it is left only after a failure
	if target, notLink := os.Readlink(from.Path); notLink == nil {
		err = os.Symlink(target, draft)
	} else {
		err = tree.Copy(context.Background(), from.Path, draft, nil)
	}
	if err == nil {
		err = unix.Renameat2(unix.AT_FDCWD, draft, unix.AT_FDCWD, to.Path, flags)
	}
	if err == nil && renames {
		c.moveWriters(from.Path, to.Path)
		err = tree.Remove(from.Path)
	}
	if err != nil {
		return judge.ErrnoOf(err) // 0 for a socket or the like, which cannot be copied
	}
	c.returns(0)
	return 0
}

func mountOf(path string) uint64 {
	var stat unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &stat) // a missing directory is on no mount
	return stat.Mnt_id
}

// moveWriters replaces each descriptor with which the caller writes to a moved file by one for the copy. Otherwise what
// it writes after the rename would be lost.
func (c *call) moveWriters(from, to string) {
	fds, _ := proc.Numbers(proc.Path(c.tid, "fd")) // a caller that is gone writes nothing
	for _, fd := range fds {
		path, _ := os.Readlink(proc.Path(c.tid, "fd/"+strconv.Itoa(fd)))
		if !fspath.Within(path, from) {
			continue
		}
		info := "fdinfo/" + strconv.Itoa(fd)
		flags, _ := strconv.ParseInt(proc.Field(c.tid, info, "flags"), 8, 32)
		offset, _ := strconv.ParseInt(proc.Field(c.tid, info, "pos"), 10, 64)
		if flags&unix.O_ACCMODE == unix.O_RDONLY {
			continue
		}
		const kept = unix.O_ACCMODE | unix.O_APPEND | unix.O_NONBLOCK | unix.O_SYNC
		file, err := unix.Open(to+path[len(from):], int(flags)&kept|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		if _, err := unix.Seek(file, offset, 0); err == nil {
			request := struct {
				id                              uint64
				flags, source, target, newFlags uint32
			}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(file), uint32(fd), uint32(flags & unix.O_CLOEXEC)}
			for errno := unix.EINTR; errno == unix.EINTR; {
				errno = c.workers.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
			}
		}
		unix.Close(file)
	}
}
