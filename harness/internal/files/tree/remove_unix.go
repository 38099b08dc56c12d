//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Remove deletes path and all below it, read-only folders too. last holds the path elements of a file
// below path, which is deleted only after everything else.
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
