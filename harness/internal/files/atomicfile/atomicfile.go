// Package atomicfile writes a file that other processes may be reading or writing. It imports no other package of this
// repository.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces a file in one step, so that a reader finds either all of the old content or all of the new. Only its
// owner can read the new file. If the process is killed, a file *.draft may be left beside it.
func Write(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "*.draft")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
