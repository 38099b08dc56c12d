//go:build unix && !linux

package tree

import "golang.org/x/sys/unix"

const searchOnly = unix.O_RDONLY

func mountOf(fd int) (mount, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return mount{device: uint64(st.Dev)}, err
}

// makeAccessible gives the owner every permission on a directory that it cannot open.
func (d *dir) makeAccessible(name string) error {
	var st unix.Stat_t
	err := unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && uint64(st.Dev) != d.mount.device {
		err = errMount
	}
	if err == nil {
		err = unix.Fchmodat(d.fd, name, 0o700, unix.AT_SYMLINK_NOFOLLOW)
	}
	return d.pathError("chmod", name, err)
}
