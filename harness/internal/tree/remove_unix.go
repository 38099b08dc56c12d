//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Remove deletes path and all below it, read-only folders too. The file named
// by the elements of last goes only once everything else has.
func Remove(path string, last ...string) error {
	parent, err := above(path)
	if err != nil {
		return unlessGone(err)
	}
	defer parent.Close()
	if err = newCrew().remove(parent, filepath.Base(path), last); errors.Is(err, unix.EMFILE) {
		err = crew(nil).remove(parent, filepath.Base(path), last) // one walker needs fewer descriptors
	}
	return err
}

func (c crew) remove(in *dir, name string, last []string) error {
	unlinkErr := retry(func() error { return unix.Unlinkat(in.fd, name, 0) })
	if unlessGone(unlinkErr) == nil {
		return nil
	}
	// A process that is being ended may still add a file.
	for tries := 3; ; tries-- {
		err := c.empty(in, name, last)
		if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			return in.failed("remove", name, unlinkErr)
		} else if err != nil {
			return unlessGone(err)
		}
		err = retry(func() error { return unix.Unlinkat(in.fd, name, unix.AT_REMOVEDIR) })
		if tries == 0 || !errors.Is(err, unix.ENOTEMPTY) {
			return unlessGone(in.failed("remove", name, err))
		}
	}
}

func (c crew) empty(in *dir, name string, last []string) error {
	d, err := in.enter(name, unix.O_RDONLY)
	if errors.Is(err, unix.EACCES) {
		if err = in.unlock(name); err == nil {
			d, err = in.enter(name, unix.O_RDONLY)
		}
	}
	if err != nil {
		return err
	}
	defer d.Close()
	var st unix.Stat_t
	if unix.Fstat(d.fd, &st) == nil && st.Mode&0o700 != 0o700 {
		_ = unix.Fchmod(d.fd, 0o700) // if it matters, the removal says so
	}
	names, err := d.Readdirnames(-1)
	if err != nil {
		return err
	}
	if len(last) > 0 {
		names = slices.DeleteFunc(names, func(name string) bool { return name == last[0] })
	}
	err = c.each(len(names), true, func(i int) error { return c.remove(d, names[i], nil) })
	if err == nil && len(last) > 0 {
		err = c.remove(d, last[0], last[1:])
	}
	return err
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
