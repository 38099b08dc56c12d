package tree

import (
	"errors"
	"os"
	"path/filepath"
)

// Remove deletes path and all below it, read-only files too. The file named
// by the elements of last goes only once everything else has.
func Remove(path string, last ...string) error {
	// RemoveAll takes links, junctions and mounted volumes for files.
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

// Chown is never needed here: only root runs an app as another account.
func Chown(string, int, int, string) error { return errors.ErrUnsupported }

// Owns is never needed either.
func Owns(int, os.FileInfo) bool { return false }
