package snapshot

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// An image file holds the data of all files, then the index, then the index's offset, a checksum of all that, and the
// magic text.
const (
	magic       = "scratchkit snapshot 3\n"
	offsetSize  = 8
	trailerSize = int64(crc32.Size + len(magic))
)

// Origin describes the run that made an image.
type Origin struct {
	// Roots maps each app to the name of its root, which is different in every run.
	Roots map[string]string
	// Ports holds the ports that are written in the files. The image is of no use to a run that has other ones.
	Ports map[string]int
	// Used lists what its commands used outside the roots. The image is out of date once one of those differs.
	Used []Used
	// JobOutput has, for each app, the paths in the roots of jobs that it used, and whether it opened them.
	JobOutput map[string]map[string]bool
	// Made is when its commands began. Expires is when their data is too old, or zero if it never is.
	Made, Expires time.Time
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
	size, err := im.verify()
	if err != nil {
		return err
	}
	offset, end := make([]byte, offsetSize), size-trailerSize-offsetSize
	if _, err := im.file.ReadAt(offset, end); err != nil {
		return err
	}
	start := int64(binary.LittleEndian.Uint64(offset))
	return gob.NewDecoder(io.NewSectionReader(im.file, start, end-start)).Decode(&im.index)
}

// verifiedFiles maps a path to the Version of the file whose checksum has matched, so that a process reads it once.
var verifiedFiles sync.Map

// verify compares the file with its checksum, unless the file is as it was the last time.
func (im *Image) verify() (size int64, err error) {
	info, err := im.file.Stat()
	if err != nil {
		return 0, err
	}
	version := Version(info)
	if known, _ := verifiedFiles.Load(im.file.Name()); known == version {
		return info.Size(), nil
	}
	began := time.Now()
	trailer, end := make([]byte, trailerSize), info.Size()-trailerSize
	if _, err := im.file.ReadAt(trailer, end); err != nil || string(trailer[crc32.Size:]) != magic {
		return 0, errors.New("it is incomplete, or of another version")
	}
	if sum, err := checksum(im.file, end); err != nil {
		return 0, err
	} else if sum != binary.LittleEndian.Uint32(trailer) {
		return 0, errors.New("it is damaged")
	}
	if tickIsOver(info.ModTime().UnixNano(), began) {
		verifiedFiles.Store(im.file.Name(), version)
	}
	return info.Size(), nil
}

// checksum returns the CRC-32C of the CRC-32Cs of the pieces of a file's first bytes, which it reads in parallel.
func checksum(file *os.File, size int64) (uint32, error) {
	table, pieces := crc32.MakeTable(crc32.Castagnoli), int((size+pieceSize-1)/pieceSize)
	sums := make([]byte, pieces*crc32.Size)
	err := tree.Each(pieces, func(i int) error {
		buffers := chunks.Get().(*[2][chunkSize]byte)
		defer chunks.Put(buffers)
		sum, start := crc32.New(table), int64(i)*pieceSize
		_, err := io.CopyBuffer(sum, io.NewSectionReader(file, start, min(pieceSize, size-start)), buffers[0][:])
		binary.LittleEndian.PutUint32(sums[i*crc32.Size:], sum.Sum32())
		return err
	})
	return crc32.Checksum(sums, table), err
}

// IsCurrent reports whether the image has not expired, all that its commands used is as it was, and its file is whole.
// It is not safe for concurrent use.
func (im *Image) IsCurrent() bool {
	o, now := im.index.Origin, time.Now().Round(0) // by the wall clock, which also runs while the machine sleeps
	if !o.Expires.IsZero() && (now.Before(o.Made) || !now.Before(o.Expires)) || !areUnchanged(o.Used) {
		return false
	}
	_, err := im.verify()
	return err == nil
}

// Used returns what the commands that made the image used.
func (im *Image) Used() []Used { return im.index.Origin.Used }

// JobOutput returns an app's entry of Origin.JobOutput, with the paths that the roots have in this run.
func (im *Image) JobOutput(app string) map[string]bool {
	opened := map[string]bool{}
	for path, wasOpened := range im.index.Origin.JobOutput[app] {
		opened[im.renameRoots.Replace(path)] = wasOpened
	}
	return opened
}

// Made returns Origin.Made, which tells the image from earlier ones of the same key.
func (im *Image) Made() time.Time { return im.index.Origin.Made }

// Expires returns when the image's data is too old, or zero if it never is.
func (im *Image) Expires() time.Time { return im.index.Origin.Expires }

// Ports returns the ports that are written in the image's files.
func (im *Image) Ports() map[string]int { return im.index.Origin.Ports }

// Close closes the file.
func (im *Image) Close() { im.file.Close() }
