package tree

import (
	"errors"
	"os"
	"path/filepath"
)

// Remove deletes path and everything below it, read-only files too. last holds the path elements of a file below path,
// which is deleted only after everything else.
func Remove(path string, last ...string) error {
	// RemoveAll does not enter symlinks, junctions or mounted volumes.
	if info, err := os.Lstat(path); err != nil || len(last) == 0 || info.Mode().Type() != os.ModeDir {
		return os.RemoveAll(path)
	}
	entries, err := os.ReadDir(path)
	for _, e := range entries {
		if e.Name() != last[0] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(path, e.Name())))
		}
	}
	if err == nil {
		err = Remove(filepath.Join(path, last[0]), last[1:]...)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}

// List returns the names in a directory. It fails if path is a symlink, a junction or a mounted volume.
func List(path string) ([]string, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != os.ModeDir {
		return nil, errors.New(path + " is not a plain folder")
	}
	d, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.Readdirnames(-1)
}

// Chown is not supported. Only root runs an app as another account, and Windows has no root.
func Chown(string, int, int, string) error { return errors.ErrUnsupported }

// Owns is always false, for the same reason.
func Owns(int, os.FileInfo) bool { return false }
