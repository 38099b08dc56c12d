package snapshot

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// An image file holds the data of all files, then the index, then the index's offset and the magic text.
const (
	magic       = "scratchkit snapshot 2\n"
	trailerSize = int64(8 + len(magic))
)

// Origin describes the run that made an image.
type Origin struct {
	// Roots maps each app to the name of its root, which is different in every run.
	Roots map[string]string
	// Ports holds the ports that are written in the files. The image is of no use to a run that has other ones.
	Ports map[string]int
	// Used lists what its commands used outside the roots. The image is out of date once one of those differs.
	Used []Used
}

type index struct {
	Origin Origin
	Trees  map[string]*savedTree
}

// A savedTree lists each directory before what is in it. The first entry is the top directory.
type savedTree struct{ Entries []entry }

type entry struct {
	// Path is empty for the top directory, and otherwise starts with a separator.
	Path     string
	Parent   int
	Mode     fs.FileMode
	UID, GID int
	// Modified is in nanoseconds since 1970.
	Modified int64
	Xattrs   map[string]string
	// SameAs is the index of an earlier hard link to the same file, or 0. Shared is set for all such links.
	SameAs int
	Shared bool

	// Target is set for a symbolic link, and the rest for a regular file.
	Target string
	Size   int64
	Data   []extent
	// NamesRoot is set for a text that holds one of Origin.Roots.
	NamesRoot bool
}

// An extent is a part of a file, and its offset in the image.
type extent struct {
	Range tree.Range
	At    int64
}

func (x extent) inImage() tree.Range {
	return tree.Range{Start: x.At, End: x.At + x.Range.End - x.Range.Start}
}

// Image is an open image file. Removing or replacing the file does not affect it.
type Image struct {
	file  *os.File
	index index
	// renameRoots replaces the names of the first run's roots with those of this run's.
	renameRoots *strings.Replacer
}

// Open opens an image for a run whose roots have the given names.
func Open(path string, roots map[string]string) (*Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	image := &Image{file: file}
	if err := image.readIndex(); err != nil {
		file.Close()
		return nil, fmt.Errorf("read the snapshot %s: %w", path, err)
	}
	var pairs []string
	for app, old := range image.index.Origin.Roots {
		if now, ok := roots[app]; ok {
			pairs = append(pairs, old, now)
		}
	}
	image.renameRoots = strings.NewReplacer(pairs...)
	return image, nil
}

func (im *Image) readIndex() error {
	info, err := im.file.Stat()
	if err != nil {
		return err
	}
	trailer, end := make([]byte, trailerSize), info.Size()-trailerSize
	if _, err := im.file.ReadAt(trailer, end); err != nil || string(trailer[8:]) != magic {
		return errors.New("it is incomplete, or of another version")
	}
	start := int64(binary.LittleEndian.Uint64(trailer))
	return gob.NewDecoder(io.NewSectionReader(im.file, start, end-start)).Decode(&im.index)
}

// Ports returns the ports that are written in the image's files.
func (im *Image) Ports() map[string]int { return im.index.Origin.Ports }

// Close closes the file.
func (im *Image) Close() { im.file.Close() }
