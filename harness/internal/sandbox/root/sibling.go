package root

import (
	"encoding/base32"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// The siblings of a root are roots whose names and tags follow from its own. A policy can therefore permit them
// before they exist.

// MaxSiblings is how many siblings of one root can exist at a time.
const MaxSiblings = 255

// A root's name ends in suffixLength random characters. Its siblings have the same first sharedLength of them.
const suffixLength, sharedLength = 8, 5

// Identity is the end of a root's name, and its tag. The zero value stands for a random one.
type Identity struct {
	suffix string
	tag    proc.Tag
}

// Sibling returns the identity for a sibling. Two that exist at a time need different slots, below MaxSiblings.
// serial counts all siblings from 1, so that a new one does not get the name of one that was kept.
func (r *Root) Sibling(slot, serial int) Identity {
	const serials = 1<<(5*(suffixLength-sharedLength)) - 1
	serial = (serial-1)%serials + 1
	own := r.Path[len(r.Path)-suffixLength:]
	bits, _ := base32.StdEncoding.DecodeString(strings.ToUpper(own)) // newName made it
	bits[len(bits)-1] ^= byte(serial)
	bits[len(bits)-2] ^= byte(serial >> 8)
	return Identity{suffix: strings.ToLower(base32.StdEncoding.EncodeToString(bits)), tag: r.Tag.Sibling(slot)}
}

// Siblings returns a pattern for the paths of a root's siblings, and all the tags that they can have.
func Siblings(path string, tag proc.Tag) (pattern string, tags []uint64) {
	for slot := range MaxSiblings {
		tags = append(tags, uint64(tag.Sibling(slot)))
	}
	shared := path[len(path)-suffixLength:][:sharedLength]
	return filepath.Join(filepath.Dir(path), "*-sk"+shared+"*"), tags
}
