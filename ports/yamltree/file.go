package yamltree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Find returns the path of stem.yaml or stem.yml in dir itself, or "" if there
// is neither. Having both is an [*Error], because one would be ignored.
func Find(dir, stem string) (string, error) {
	var found string
	for _, ext := range []string{".yaml", ".yml"} {
		path := filepath.Join(dir, stem+ext)
		// Lstat, so that a broken link is reported by Load and not skipped.
		_, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", unreadable(path, err)
		case found != "":
			return "", errorf(found, 0, "%s is in the same folder; keep only one of them", stem+ext)
		default:
			found = path
		}
	}
	return found, nil
}

// Load reads and parses a file. Every failure is an [*Error].
func Load(path string) (*Node, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, unreadable(path, err)
	case info.IsDir():
		return nil, errorf(path, 0, "is a folder; it must be a YAML file")
	case !info.Mode().IsRegular():
		return nil, errorf(path, 0, "is a pipe or a device; it must be a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	return Parse(path, data)
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: path, Msg: "cannot be read: " + err.Error(), cause: err}
}

// FindInCheckout is [Find] for an absolute dir and the directories above it, up to the top of its checkout.
// It is not for users.
func FindInCheckout(dir, name string) (string, error) {
	for top := Checkout(dir); ; dir = filepath.Dir(dir) {
		if path, err := Find(dir, name); path != "" || err != nil || dir == top || dir == filepath.Dir(dir) {
			return path, err
		}
	}
}

// Checkout returns the top of the git checkout, worktree or submodule that holds an absolute dir, or "".
// It is not for users.
func Checkout(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		// In a worktree or submodule, .git is a file.
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
