package tree

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

const searchOnly = unix.O_PATH

// mountOf identifies the mount that a file is on. A bind mount differs from its parent, although the device is equal.
func mountOf(fd int) (mount, error) {
	var x unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &x) == nil && x.Mask&unix.STATX_MNT_ID != 0 {
		return mount{id: x.Mnt_id}, nil
	}
	// Before Linux 5.8.
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	id, _ := strconv.ParseUint(proc.Field(unix.Getpid(), "fdinfo/"+strconv.Itoa(fd), "mnt_id"), 10, 64)
	return mount{uint64(st.Dev), id}, err //nolint:unconvert // narrower on some processors
}

// makeAccessible gives the owner every permission on a directory that it cannot open.
func (d *dir) makeAccessible(name string) error {
	sub, err := d.enter(name, unix.O_PATH)
	if err != nil {
		return err
	}
	defer sub.Close()
	// fchmod refuses such a descriptor, and fchmodat follows symlinks before Linux 6.6.
	return d.pathError("chmod", name, unix.Chmod("/proc/self/fd/"+strconv.Itoa(sub.fd), 0o700))
}
