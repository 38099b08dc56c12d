//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errMount = errors.New("something is mounted there; unmount it first")

// dir is an open folder. Every call starts from its descriptor, so replacing one of its parents with a link cannot
// redirect the walk.
type dir struct {
	*os.File
	fd    int
	mount mount
}

type mount struct{ device, id uint64 }

// openParent opens the folder that holds path.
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

// enter opens a folder in d that is neither a link nor a mount.
func (d *dir) enter(name string, flags int) (*dir, error) {
	sub, err := openDir(d.fd, name, filepath.Join(d.Name(), name), flags|unix.O_NOFOLLOW)
	if err == nil && sub.mount != d.mount {
		sub.Close()
		return nil, d.pathError("enter", name, errMount)
	}
	return sub, err
}

// List returns the names in a folder. It fails if path is a link, or if something is mounted there.
// A folder that its owner cannot read, search and write is first given those rights.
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

// enterAsOwner is enter for a folder in which entries will be read, made or removed.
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
		_ = unix.Fchmod(sub.fd, 0o700) // if this fails, the next use of the folder reports the error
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
