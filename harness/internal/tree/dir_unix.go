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
