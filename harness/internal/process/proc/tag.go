package proc

import (
	"crypto/rand"
	"encoding/binary"
)

// Tag marks a process as belonging to a scratch root, and to one process tree of that root.
// It is stored in RLIMIT_LOCKS, which Linux has ignored since 2.4. A daemon may clear its variables, close its
// descriptors and leave its session, but it keeps its limits.
type Tag uint64

// A tag is a marker bit, 40 random bits for the root, and the process id of the tree's supervisor or 0.
const (
	tagMark  = 1 << 62
	treeBits = 22 // enough for the largest process id
	treeMask = 1<<treeBits - 1
)

// NewTag makes the tag of a new root.
func NewTag() Tag {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return Tag(binary.LittleEndian.Uint64(random[:])&(tagMark-1)&^treeMask | tagMark)
}

// Valid reports whether t was made by NewTag.
func (t Tag) Valid() bool { return t>>62 == 1 }

// Tree returns the tag of the process tree that a supervisor runs in t's root.
func (t Tag) Tree(supervisor int) Tag { return t&^treeMask | Tag(supervisor)&treeMask }

// Sibling returns the tag of another root, which follows from t and a number from 0.
func (t Tag) Sibling(n int) Tag { return t ^ Tag(n+1)<<treeBits }

// covers reports whether other equals t or, if t is a root's tag, is the tag of a process tree in that root.
func (t Tag) covers(other Tag) bool {
	return t.Valid() && (other == t || t&treeMask == 0 && other&^treeMask == t)
}
