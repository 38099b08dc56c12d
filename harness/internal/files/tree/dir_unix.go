//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var errMount = errors.New("something is mounted there; unmount it first")

// dir is an open directory. Every call starts from its descriptor, so replacing one of its parents with a symlink
// cannot redirect the walk.
type dir struct {
	*os.File
	fd    int
	mount mount
}

type mount struct{ device, id uint64 }

// openParent opens the directory that holds path.
func openParent(path string) (*dir, error) {
	parent := filepath.Dir(path)
	return openDir(unix.AT_FDCWD, parent, parent, searchOnly)
}

func openDir(at int, name, path string, flags int) (*dir, error) {
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Openat(at, name, flags|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	d := &dir{File: os.NewFile(uintptr(fd), path), fd: fd}
	if d.mount, err = mountOf(fd); err != nil {
		d.Close()
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return d, nil
}

// enter opens a directory in d that is neither a symlink nor a mount.
func (d *dir) enter(name string, flags int) (*dir, error) {
	sub, err := openDir(d.fd, name, filepath.Join(d.Name(), name), flags|unix.O_NOFOLLOW)
	if err == nil && sub.mount != d.mount {
		sub.Close()
		return nil, d.pathError("enter", name, errMount)
	}
	return sub, err
}

// List returns the names in a directory. It fails if path is a symlink, or if something is mounted there. A directory
// that its owner cannot read, search and write is first given those permissions.
func List(path string) ([]string, error) {
	parent, err := openParent(path)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	d, err := parent.enterAsOwner(filepath.Base(path))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Readdirnames(-1)
}

// enterAsOwner is like enter, for a directory in which entries will be read, made or removed.
func (d *dir) enterAsOwner(name string) (*dir, error) {
	sub, err := d.enter(name, unix.O_RDONLY)
	if errors.Is(err, unix.EACCES) {
		if err = d.makeAccessible(name); err == nil {
			sub, err = d.enter(name, unix.O_RDONLY)
		}
	}
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Fstat(sub.fd, &st) == nil && st.Mode&0o700 != 0o700 {
		_ = unix.Fchmod(sub.fd, 0o700) // if this fails, the next use of the directory reports the error
	}
	return sub, nil
}

func (d *dir) pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: filepath.Join(d.Name(), name), Err: err}
}

// retry repeats a call that a signal interrupted, as network file systems allow.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Remove deletes path and everything below it, read-only directories too. last holds the path elements of a file below
// path, which is deleted only after everything else.
func Remove(path string, last ...string) error {
	parent, err := openParent(path)
	if err != nil {
		return ignoreNotExist(err)
	}
	defer parent.Close()
	err = newWorkers().remove(parent, filepath.Base(path), last)
	if errors.Is(err, unix.EMFILE) {
		err = workers(nil).remove(parent, filepath.Base(path), last) // one goroutine needs fewer descriptors
	}
	return err
}

func (w workers) remove(in *dir, name string, last []string) error {
	unlinkErr := retry(func() error { return unix.Unlinkat(in.fd, name, 0) })
	if ignoreNotExist(unlinkErr) == nil {
		return nil
	}
	// A process that is being ended may still add a file.
	for tries := 3; ; tries-- {
		err := w.empty(in, name, last)
		if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			return in.pathError("remove", name, unlinkErr)
		} else if err != nil {
			return ignoreNotExist(err)
		}
		err = retry(func() error { return unix.Unlinkat(in.fd, name, unix.AT_REMOVEDIR) })
		if tries == 0 || !errors.Is(err, unix.ENOTEMPTY) {
			return ignoreNotExist(in.pathError("remove", name, err))
		}
	}
}

func (w workers) empty(in *dir, name string, last []string) error {
	d, err := in.enterAsOwner(name)
	if err != nil {
		return err
	}
	defer d.Close()
	names, err := d.Readdirnames(-1)
	if err != nil {
		return err
	}
	if len(last) > 0 {
		names = slices.DeleteFunc(names, func(name string) bool { return name == last[0] })
	}
	err = w.each(len(names), true, func(i int) error { return w.remove(d, names[i], nil) })
	if err == nil && len(last) > 0 {
		err = w.remove(d, last[0], last[1:])
	}
	return err
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Chown makes an account the owner of path and everything below it, except for the entry of path named skip. A
// directory that the account already owns is not entered.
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
	// The directory itself is changed last, so that the account cannot change it during the walk.
	return d.Chown(uid, gid)
}

// Owns reports whether a file belongs to an account.
func Owns(uid int, info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == uid }
