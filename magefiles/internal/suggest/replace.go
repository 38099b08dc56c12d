package suggest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// replaceFile writes a file so that a reader sees its old content or its new, never a part. The file keeps its mode
// and owner, and a link to it stays a link.
func replaceFile(path string, content []byte) (err error) {
	_, statErr := os.Lstat(path)
	isNew, flags := errors.Is(statErr, fs.ErrNotExist), os.O_WRONLY
	if isNew {
		flags |= os.O_CREATE | os.O_EXCL
	}
	// Opening it refuses a read-only file, which a rename would replace, and gives a new one the umask's mode.
	old, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && isNew {
			_ = os.Remove(path)
		}
	}()
	info, err := old.Stat()
	old.Close()
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+"-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(content)
	copyOwner(temp, info)
	if err = errors.Join(err, temp.Chmod(info.Mode().Perm()), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), target)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
