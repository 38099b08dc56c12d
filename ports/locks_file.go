package ports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"
)

// fileLocks holds a port as a lock on a file in a directory that all users share.
// It serves systems without abstract sockets.
//
// Lock files are never removed: two processes could then lock different files
// of one name. No file is written in place, as another user may have put a symlink there.
type fileLocks struct{ dir string }

// An existing file is opened without O_CREATE, which some systems refuse for
// another user's file, and without blocking, in case it is a FIFO.
const openShared = os.O_RDONLY | syscall.O_NONBLOCK

func (f fileLocks) path(port int, ext string) string {
	return filepath.Join(f.dir, strconv.Itoa(port)+ext)
}

func (f fileLocks) lock(port int, holder string) (func() error, error) {
	path := f.path(port, ".lock")
	if err := f.prepare(path); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetFlag(openShared))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, errLeased
	}
	// The lease holds without the note; it only improves other people's messages.
	_ = f.note(port, fmt.Sprintf("%s (pid %d)", sanitize(holder), os.Getpid()))
	return func() error {
		_ = os.Remove(f.path(port, ".holder"))
		return lock.Unlock()
	}, nil
}

// prepare makes the directory and the lock file usable by all users, whatever the umask.
func (f fileLocks) prepare(path string) error {
	err := os.Mkdir(f.dir, 0o777)
	if err == nil {
		err = os.Chmod(f.dir, 0o777)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Lstat(f.dir); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is a link or a file, where the folder of port locks belongs; remove it", f.dir)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(0o644), file.Close())
}

func (f fileLocks) note(port int, text string) error {
	file, err := os.CreateTemp(f.dir, "note-")
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err == nil {
		err = os.Rename(file.Name(), f.path(port, ".holder"))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

func (f fileLocks) holder(_ context.Context, port int) (string, bool) {
	lock := flock.New(f.path(port, ".lock"), flock.SetFlag(openShared))
	if free, err := lock.TryRLock(); free || err != nil {
		_ = lock.Unlock() // the answer is the same if this fails
		return "", false
	}
	file, err := os.OpenFile(f.path(port, ".holder"), openShared, 0)
	if err != nil {
		return "", true
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", true
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxHolder))
	return sanitize(string(text)), true
}
