// Package yamltree reads a YAML file into a plain tree that knows its lines, and adds to such a file
// without changing the rest of its text.
//
// It gives scratch.yaml and dev-ports.yaml the same tolerance and the same messages. Its [Node] has what the nodes of
// yaml.v3 lack: aliases and merge keys resolved within limits, no duplicate keys, and the lines that YAML has folded.
// Of this repository it imports only internal/lazy.
//
// A file may be UTF-8, or UTF-16 with a byte order mark. It may hold at most 1 MiB. With aliases expanded it may hold
// at most 200,000 values and 16 MiB of text, nested at most 64 deep.
package yamltree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const (
	maxFileSize = 1 << 20
	maxValues   = 200_000
	maxText     = 16 << 20
	maxDepth    = 64
)

// Kind is the shape of a [Node].
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value, with aliases and merge keys resolved.
type Node struct {
	Kind Kind
	// Value is a scalar's text as written, so 010, 1.10 and yes stay as they
	// are. Quotes and escapes are resolved, and !!binary is decoded.
	Value string
	// Line counts from 1.
	Line int
	// Tag is the !word, or lone !, before the value. YAML does not count it as
	// part of the value. It is empty for standard tags such as !!str.
	Tag string
	// Folds are the offsets in Value at which a new line of the file starts,
	// where YAML has replaced the line break by a space.
	Folds []int
	// Items are a list's values.
	Items []*Node
	// Pairs are a map's entries in the order written. No key occurs twice.
	Pairs []Pair
}

// Pair is one entry of a map.
type Pair struct {
	Key string
	// Line is the key's line.
	Line  int
	Value *Node
}

// Error is an error in a file. Line is 0 when it concerns the whole file.
type Error struct {
	File string
	Line int
	Msg  string

	cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Msg
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Msg)
}

// Unwrap returns the system's error for a file that could not be read.
func (e *Error) Unwrap() error { return e.cause }

func errorf(file string, line int, format string, args ...any) error {
	return &Error{File: file, Line: line, Msg: fmt.Sprintf(format, args...)}
}

// Find returns the path of stem.yaml or stem.yml in dir itself, or "" if there
// is neither. Having both is an [*Error], because one would be ignored.
func Find(dir, stem string) (string, error) {
	var found string
	for _, ext := range []string{".yaml", ".yml"} {
		path := filepath.Join(dir, stem+ext)
		// Lstat, so that a broken symlink is reported by Load and not skipped.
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
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// ReadFile reads a regular file that is within the limit on size. Every failure is an [*Error].
func ReadFile(path string) ([]byte, error) {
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
		return nil, errorf(path, 0, "is a directory; it must be a file")
	case !info.Mode().IsRegular():
		return nil, errorf(path, 0, "is a pipe or a device; it must be a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(data) > maxFileSize {
		return nil, tooLarge(path)
	}
	return data, nil
}

func tooLarge(path string) error {
	return errorf(path, 0, "is larger than the limit of %d MiB", maxFileSize>>20)
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: path, Msg: "cannot be read: " + err.Error(), cause: err}
}

// FindInCheckout is [Find] for an absolute dir and the directories above it, up to the top of its checkout.
func FindInCheckout(dir, name string) (string, error) {
	for top := Checkout(dir); ; dir = filepath.Dir(dir) {
		if path, err := Find(dir, name); path != "" || err != nil || dir == top || dir == filepath.Dir(dir) {
			return path, err
		}
	}
}

// Checkout returns the top of the git checkout, worktree or submodule that holds an absolute dir, or "".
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
