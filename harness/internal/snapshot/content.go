package snapshot

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

const (
	// chunkSize is how much of a file is compared at a time. Two chunks fit in a processor's cache.
	chunkSize = 64 << 10
	// pieceSize is how much of a file one goroutine compares.
	pieceSize = 2 << 20
)

var chunks = sync.Pool{New: func() any { return new([2][chunkSize]byte) }}

// replace makes an entry anew, in place of what look found.
func (r *restorer) replace(i int, found fs.FileInfo) error {
	if err := r.clear(i, found); err != nil {
		return err
	}
	e, path := &r.entries[i], r.path(i)
	switch e.Mode.Type() {
	case 0:
		return write(path, e, os.O_WRONLY|os.O_CREATE|os.O_EXCL, func(f *os.File) error { return r.fill(f, e) })
	case fs.ModeSymlink:
		return os.Symlink(r.image.renameRoots.Replace(e.Target), path)
	}
	return makeSpecial(path, e.Mode.Type())
}

func write(path string, e *entry, flags int, work func(*os.File) error) error {
	if e.Mode&0o111 != 0 {
		defer holdForks()()
	}
	f, err := openFile(path, flags)
	if err != nil {
		return err
	}
	return errors.Join(work(f), f.Close())
}

// isDense reports whether a regular file has data and no holes.
func (e *entry) isDense() bool {
	return len(e.Data) == 1 && e.Data[0].Range == tree.Range{End: e.Size}
}

func (r *restorer) fill(f *os.File, e *entry) error {
	if e.NamesRoot {
		text := make([]byte, e.Size)
		if _, err := r.image.file.ReadAt(text, e.Data[0].At); err != nil {
			return err
		}
		_, err := f.WriteString(r.image.renameRoots.Replace(string(text)))
		return err
	}
	for _, x := range e.Data {
		if err := tree.CopyRange(r.ctx, r.image.file, f, x.inImage(), x.Range.Start); err != nil {
			return err
		}
	}
	if e.isDense() || e.Size == 0 {
		return nil
	}
	return f.Truncate(e.Size)
}

// patch writes those parts of a file that differ from the entry. It reports false if the file must be replaced.
// Only the entry's own inode with a single name is written to, because any other may belong to something outside.
func (r *restorer) patch(i int, found fs.FileInfo) (patched bool, err error) {
	e := &r.entries[i]
	if found == nil || !found.Mode().IsRegular() || found.Mode()&0o600 != 0o600 || linkCount(found) != 1 {
		return false, nil
	}
	if stampOf(found).id != r.stamps[i].id || !e.isDense() || e.NamesRoot {
		return false, nil
	}
	err = write(r.path(i), e, os.O_RDWR, func(f *os.File) error {
		if found.Size() != e.Size {
			if err := f.Truncate(e.Size); err != nil {
				return err
			}
		}
		return tree.Each(int((e.Size+pieceSize-1)/pieceSize), func(piece int) error {
			start := int64(piece) * pieceSize
			return r.patchRange(f, e, tree.Range{Start: start, End: min(start+pieceSize, e.Size)})
		})
	})
	return true, err
}

func (r *restorer) patchRange(f *os.File, e *entry, part tree.Range) error {
	buffers := chunks.Get().(*[2][chunkSize]byte)
	defer chunks.Put(buffers)
	for at := part.Start; at < part.End; at += chunkSize {
		n := min(chunkSize, part.End-at)
		want, have := buffers[0][:n], buffers[1][:n]
		if _, err := r.image.file.ReadAt(want, e.Data[0].At+at); err != nil {
			return err
		}
		if _, err := f.ReadAt(have, at); err != nil {
			return err
		}
		if bytes.Equal(want, have) {
			continue
		}
		if _, err := f.WriteAt(want, at); err != nil {
			return err
		}
	}
	return r.ctx.Err()
}
