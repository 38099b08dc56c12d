//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Chown makes an account the owner of path and all below it, except for the entry of path named skip.
// A directory that the account already owns is not entered.
func Chown(path string, uid, gid int, skip string) error {
	parent, err := openParent(path)
	if err != nil {
		return err
	}
	defer parent.Close()
	return newWorkers().chown(parent, filepath.Base(path), uid, gid, skip)
}

func (w workers) chown(in *dir, name string, uid, gid int, skip string) error {
	var st unix.Stat_t
	switch err := unix.Fstatat(in.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
	case err != nil:
		return ignoreNotExist(in.pathError("stat", name, err))
	case int(st.Uid) == uid:
		return nil
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
	case st.Nlink > 1:
		return nil // another hard link to it may be outside the tree
	default:
		err = unix.Fchownat(in.fd, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW)
		return ignoreNotExist(in.pathError("chown", name, err))
	}
	d, err := in.enter(name, unix.O_RDONLY)
	if errors.Is(err, errMount) {
		return nil
	} else if err != nil {
		return ignoreNotExist(err)
	}
	defer d.Close()
	names, err := d.Readdirnames(-1)
	if err == nil {
		err = w.each(len(names), false, func(i int) error {
			if names[i] == skip {
				return nil
			}
			return w.chown(d, names[i], uid, gid, "")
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
