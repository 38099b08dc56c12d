package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// Restore makes the directory equal to the tree of that name in the image. It follows no link, stops at a mount
// point, and never writes to a file that has a name elsewhere. After an error it may be called again.
func (d *Dir) Restore(ctx context.Context, image *Image, name string) error {
	saved := image.index.Trees[name]
	if saved == nil {
		return fmt.Errorf("the snapshot %s has no root of %s", image.file.Name(), name)
	}
	r := restorer{ctx: ctx, dir: d, image: image, entries: saved.Entries, stamps: d.takeStamps(saved)}
	r.untouched, r.made = make([]bool, len(r.entries)), make([]bool, len(r.entries))
	for _, phase := range []func() error{r.openDirs, r.restoreFiles, r.restoreHardLinks, r.finishDirs} {
		if err := phase(); err != nil {
			return err
		}
	}
	d.remember(saved, r.stamps)
	return nil
}

// A restorer does one restore. Its slices have an element for each entry.
type restorer struct {
	ctx     context.Context
	dir     *Dir
	image   *Image
	entries []entry
	stamps  []stamp
	// untouched is set for a directory whose stamp matched, and made for one that this restore has created.
	untouched, made []bool
}

func (r *restorer) path(i int) string { return r.dir.Path + r.entries[i].Path }

// look returns what is in an entry's place, or nil, and whether that is known to equal the entry.
func (r *restorer) look(i int) (info fs.FileInfo, same bool, err error) {
	if r.ctx.Err() != nil {
		return nil, false, context.Cause(r.ctx)
	}
	if r.made[r.entries[i].Parent] {
		return nil, false, nil
	}
	if info, err = os.Lstat(r.path(i)); errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	return info, r.stamps[i].changed != 0 && r.stamps[i] == stampOf(info) && !r.dir.mayHaveBeenMapped(info), nil
}

// openDirs makes every directory exist and be writable, with nothing in it that the tree lacks.
// From then on, no path of an entry leads through a link.
func (r *restorer) openDirs() error {
	var known map[string]bool
	for i, e := range r.entries {
		if !e.Mode.IsDir() {
			continue
		}
		info, same, err := r.look(i)
		switch {
		case err != nil:
		case same && e.Mode&0o700 == 0o700:
			r.untouched[i] = true
		case i > 0 && (info == nil || info.Mode().Type() != fs.ModeDir):
			if err = r.clear(i, info); err == nil {
				err = makeDir(r.path(i))
			}
			r.made[i] = true
		default:
			if known == nil {
				known = r.knownPaths()
			}
			err = r.removeUnknown(i, known)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func makeDir(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return os.Chmod(path, 0o700) // a default ACL on its parent may have taken rights away
}

func (r *restorer) knownPaths() map[string]bool {
	known := make(map[string]bool, len(r.entries)+1)
	known[string(filepath.Separator)+r.dir.Private] = true
	for _, e := range r.entries {
		known[e.Path] = true
	}
	return known
}

func (r *restorer) removeUnknown(dir int, known map[string]bool) error {
	names, err := tree.List(r.path(dir))
	if err != nil {
		return err
	}
	prefix := r.entries[dir].Path + string(filepath.Separator)
	names = slices.DeleteFunc(names, func(name string) bool { return known[prefix+name] })
	return tree.Each(len(names), func(i int) error { return tree.Remove(r.dir.Path + prefix + names[i]) })
}

// clear removes what look found in an entry's place.
func (r *restorer) clear(i int, found fs.FileInfo) error {
	if found == nil {
		return nil
	}
	return tree.Remove(r.path(i))
}

func (r *restorer) restoreFiles() error {
	return tree.Each(len(r.entries), func(i int) error {
		if e := &r.entries[i]; e.Mode.IsDir() || e.Shared {
			return nil
		}
		info, same, err := r.look(i)
		if err != nil || same {
			return err
		}
		patched, err := r.patch(i, info)
		if err == nil && !patched {
			err = r.replace(i, info)
		}
		if err != nil {
			return err
		}
		return r.setAttributes(i)
	})
}

// restoreHardLinks makes a file with several names anew if any of them has changed.
func (r *restorer) restoreHardLinks() error {
	groups := map[int][]int{}
	for i, e := range r.entries {
		if e.SameAs != 0 {
			groups[e.SameAs] = append(groups[e.SameAs], i)
		}
	}
	for first, others := range groups {
		names := append([]int{first}, others...)
		changed := slices.ContainsFunc(names, func(i int) bool {
			_, same, _ := r.look(i) // relink meets the same error
			return !same
		})
		if !changed {
			continue
		}
		if err := r.relink(first, others); err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) relink(first int, others []int) error {
	if err := tree.Remove(r.path(first)); err != nil {
		return err
	}
	if err := r.replace(first, nil); err != nil {
		return err
	}
	for _, i := range others {
		if err := tree.Remove(r.path(i)); err != nil {
			return err
		}
		if err := hardLink(r.path(first), r.path(i)); err != nil {
			return err
		}
	}
	err := r.setAttributes(first)
	for _, i := range others {
		r.stamps[i] = r.stamps[first]
	}
	return err
}

// finishDirs gives directories their attributes, each after those below it, which its mode may put out of reach.
func (r *restorer) finishDirs() error {
	for i := range slices.Backward(r.entries) {
		if !r.entries[i].Mode.IsDir() {
			continue
		}
		if r.untouched[i] {
			// This restore may have replaced a file in it since.
			if _, same, err := r.look(i); err != nil {
				return err
			} else if same {
				continue
			}
		}
		if err := r.setAttributes(i); err != nil {
			return err
		}
	}
	return nil
}

// setAttributes gives an entry its owner, extended attributes, mode and time, and takes its stamp.
// It changes only what differs, so that a file that was compared and found equal keeps its old change time.
func (r *restorer) setAttributes(i int) error {
	e, path := &r.entries[i], r.path(i)
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	// A new owner clears the setuid bit, and an ACL changes the mode, so the mode comes after both.
	modeInDoubt := info.Mode() != e.Mode
	if uid, gid := ownerOf(info); uid != e.UID || gid != e.GID {
		if err := os.Lchown(path, e.UID, e.GID); err != nil {
			return err
		}
		modeInDoubt = true
	}
	if e.Mode.IsDir() || e.Mode.IsRegular() {
		wrote, err := writeXattrs(path, e.Xattrs)
		if err != nil {
			return err
		}
		modeInDoubt = modeInDoubt || wrote
	}
	if info.ModTime().UnixNano() != e.Modified || r.dir.mayHaveBeenMapped(info) {
		if err := setModified(path, e); err != nil {
			return err
		}
	}
	if modeInDoubt && e.Mode.Type() != fs.ModeSymlink {
		if err := os.Chmod(path, e.Mode); err != nil {
			return err
		}
	}
	if info, err = os.Lstat(path); err == nil {
		r.stamps[i] = stampOf(info)
	}
	return err
}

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
