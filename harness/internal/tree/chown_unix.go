//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Chown gives path and all below it to an account, but for the entry of path
// named skip. A tree whose top already belongs to it is left as it is.
func Chown(path string, uid, gid int, skip string) error {
	parent, err := above(path)
	if err != nil {
		return err
	}
	defer parent.Close()
	return newCrew().chown(parent, filepath.Base(path), uid, gid, skip)
}

func (c crew) chown(in *dir, name string, uid, gid int, skip string) error {
	var st unix.Stat_t
	switch err := unix.Fstatat(in.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
	case err != nil:
		return unlessGone(in.failed("stat", name, err))
	case int(st.Uid) == uid:
		return nil
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
	case st.Nlink > 1:
		return nil // its other name may lie outside
	default:
		return unlessGone(in.failed("chown", name, unix.Fchownat(in.fd, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW)))
	}
	d, err := in.enter(name, unix.O_RDONLY)
	if errors.Is(err, errMount) {
		return nil
	} else if err != nil {
		return unlessGone(err)
	}
	defer d.Close()
	names, err := d.Readdirnames(-1)
	if err == nil {
		err = c.each(len(names), false, func(i int) error {
			if names[i] == skip {
				return nil
			}
			return c.chown(d, names[i], uid, gid, "")
		})
	}
	if err != nil {
		return err
	}
	// The folder goes last, so that the account cannot change it during the walk.
	return d.Chown(uid, gid)
}

// Owns reports whether a file belongs to an account.
func Owns(uid int, info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == uid }
