package snapshot

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// blockSize aligns each file's data in an image, so that a file system that can share blocks does so.
const blockSize = 4096

// Draft is an image that is being written.
type Draft struct {
	file  *os.File
	size  int64
	index index
}

// NewDraft starts an image in a new file in dir. The caller must call Finish or Discard.
func NewDraft(dir string, origin Origin) (*Draft, error) {
	file, err := os.CreateTemp(dir, "*.draft")
	if err != nil {
		return nil, err
	}
	return &Draft{file: file, index: index{origin, map[string]*savedTree{}}}, nil
}

// Discard removes the draft's file. After Finish it does nothing.
func (d *Draft) Discard() {
	d.file.Close()
	_ = os.Remove(d.file.Name()) // nothing reads a draft, and the next one in this directory replaces it
}

// Finish gives the file its final path, at which it appears whole or not at all.
func (d *Draft) Finish(path string) (*Image, error) {
	var tail bytes.Buffer
	if err := gob.NewEncoder(&tail).Encode(d.index); err != nil {
		return nil, err
	}
	tail.Write(binary.LittleEndian.AppendUint64(nil, uint64(d.size)))
	if _, err := d.file.WriteAt(tail.Bytes(), d.size); err != nil {
		return nil, err
	}
	end := d.size + int64(tail.Len())
	sum, err := checksum(d.file, end)
	if err != nil {
		return nil, err
	}
	if _, err := d.file.WriteAt(append(binary.LittleEndian.AppendUint32(nil, sum), magic...), end); err != nil {
		return nil, err
	}
	// Without the sync, a power failure could leave an image whose data is zeros.
	if err := errors.Join(d.file.Sync(), d.file.Close()); err != nil {
		return nil, err
	}
	if err := os.Rename(d.file.Name(), path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &Image{file: file, index: d.index, renameRoots: strings.NewReplacer()}, nil
}

// Add copies a directory into the image, under a name.
func (d *Draft) Add(ctx context.Context, name string, dir *Dir) error {
	s := saver{ctx: ctx, draft: d, dir: dir, firstLink: map[fileID]int{}}
	if err := s.save("", 0); err != nil {
		return err
	}
	saved := &savedTree{s.entries}
	d.index.Trees[name] = saved
	stamps := make([]stamp, len(s.entries))
	for i, e := range s.entries {
		// An entry that is out of its owner's reach gets no stamp, and so is compared by the next restore.
		if info, err := os.Lstat(dir.Path + e.Path); err == nil {
			stamps[i] = stampOf(info)
		}
	}
	dir.remember(saved, stamps)
	return nil
}

// A saver copies one directory into a draft.
type saver struct {
	ctx       context.Context
	draft     *Draft
	dir       *Dir
	entries   []entry
	firstLink map[fileID]int
}

func (s *saver) save(below string, parent int) (err error) {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	path, i := s.dir.Path+below, len(s.entries)
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	e := entry{Path: below, Parent: parent, Mode: info.Mode(), Modified: info.ModTime().UnixNano()}
	e.UID, e.GID = ownerOf(info)
	if !info.IsDir() && linkCount(info) > 1 {
		id := stampOf(info).id
		if first, seen := s.firstLink[id]; seen {
			e.SameAs, e.Shared, s.entries[first].Shared = first, true, true
			s.entries = append(s.entries, e)
			return nil
		}
		s.firstLink[id] = i
	}
	switch kind := info.Mode().Type(); {
	case kind == fs.ModeDir:
		return s.saveDir(path, e)
	case i == 0:
		return fmt.Errorf("%s is no longer a folder", path)
	case kind == 0:
		err = s.saveFile(path, info, &e)
	case kind == fs.ModeSymlink:
		e.Target, err = os.Readlink(path)
	case kind == fs.ModeSocket && !canMakeSockets:
		return nil // nothing listens on it, because its process has ended
	case kind != fs.ModeSocket && kind != fs.ModeNamedPipe:
		err = fmt.Errorf("%s is a device or another special file, which a snapshot cannot hold", path)
	}
	s.entries = append(s.entries, e)
	return err
}

func (s *saver) saveDir(path string, e entry) (err error) {
	names, err := tree.List(path)
	if err != nil {
		return err
	}
	if e.Mode&0o700 != 0o700 {
		defer func() { err = errors.Join(err, os.Chmod(path, e.Mode)) }() // List has changed the mode
	}
	if e.Xattrs, err = readXattrs(path); err != nil {
		return err
	}
	i := len(s.entries)
	s.entries = append(s.entries, e)
	slices.Sort(names)
	for _, name := range names {
		if i == 0 && name == s.dir.Private {
			continue
		}
		if err := s.save(e.Path+string(filepath.Separator)+name, i); err != nil {
			return err
		}
	}
	return nil
}

func (s *saver) saveFile(path string, info fs.FileInfo, e *entry) (err error) {
	f, err := openFile(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(path, e.Mode|0o400) == nil {
		defer func() { err = errors.Join(err, os.Chmod(path, e.Mode)) }()
		f, err = openFile(path, os.O_RDONLY)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if e.Xattrs, err = readXattrs(path); err != nil {
		return err
	}
	d := s.draft
	e.Size = info.Size()
	for _, r := range tree.DataRanges(f, info) {
		x := extent{r, d.size}
		if err := tree.CopyRange(s.ctx, f, d.file, r, x.At); err != nil {
			return err
		}
		e.Data = append(e.Data, x)
		d.size = (x.inImage().End + blockSize - 1) / blockSize * blockSize
	}
	text, err := readText(f, e.Size)
	for _, name := range d.index.Origin.Roots {
		e.NamesRoot = e.NamesRoot || bytes.Contains(text, []byte(name))
	}
	return err
}
