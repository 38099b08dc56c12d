// Package yamltree reads a YAML file into a plain tree that knows its lines, and adds to such a file
// without changing the rest of its text.
//
// This package is not for users. It is exported only because packages in
// several top-level directories of scratchkit share it.
//
// It is the only package that imports a YAML library, so that every file gets
// the same tolerance and the same messages, and the library can be swapped.
//
// A file may be UTF-8 or UTF-16, with or without a byte order mark. It may hold
// at most 1 MiB. With aliases expanded it may hold at most 200,000 values and
// 16 MiB of text, nested at most 64 deep.
package yamltree

import "fmt"

const (
	maxFileSize = 1 << 20
	maxValues   = 200_000
	maxText     = 16 << 20
	maxDepth    = 64
)

// Kind is the shape of a [Node]. It is not for users.
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value, with aliases and merge keys resolved. It is not for users.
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

// Pair is one entry of a map. It is not for users.
type Pair struct {
	Key string
	// Line is the key's line.
	Line  int
	Value *Node
}

// Error is a fault in a file. Line is 0 when it concerns the whole file. It is not for users.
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
