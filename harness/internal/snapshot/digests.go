package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// Source is a file or a directory whose content matters to an image.
type Source struct {
	Path string
	// KeepLinks says that a link below Path counts as its text, and not as what it leads to.
	KeepLinks bool
}

// Digests hashes sources. It remembers the stamps of their files, so an unchanged source costs one stat for each.
// It is safe for concurrent use.
type Digests struct {
	file string
	mu   sync.Mutex
	// known is what the file held, and used what has been asked for since.
	known, used map[Source]*digest
}

// A digest is the hash of a source, and of every entry that went into it.
type digest struct {
	Sum     string
	Entries []digestEntry
}

type digestEntry struct {
	Path  string
	Stamp [5]int64
	// Sum is set for a regular file.
	Sum string
}

// LoadDigests reads what an earlier run has saved in a file. Without that file, every source is read.
func LoadDigests(file string) *Digests {
	d := &Digests{file: file, used: map[Source]*digest{}}
	if gobfile.Load(file, &d.known) != nil {
		d.known = nil
	}
	return d
}

// Save writes the digests that have been used, but for those below a directory that no later run will have.
// A failure only costs that run some time.
func (d *Digests) Save(except []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept := maps.Clone(d.used)
	maps.DeleteFunc(kept, func(s Source, _ *digest) bool { return fspath.WithinAny(s.Path, except) })
	if maps.Equal(kept, d.known) {
		return
	}
	d.known = kept
	draft, err := os.CreateTemp(filepath.Dir(d.file), "*.draft")
	if err != nil {
		return
	}
	if errors.Join(draft.Close(), gobfile.Save(draft.Name(), kept)) != nil || os.Rename(draft.Name(), d.file) != nil {
		_ = os.Remove(draft.Name())
	}
}

// Sum returns a hash of a source's names, modes and contents. Times do not count. A missing source has a hash too.
func (d *Digests) Sum(ctx context.Context, source Source) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.used[source]
	if last == nil {
		last = d.known[source]
	}
	if last == nil || !last.isCurrent(source) {
		h := hasher{ctx: ctx, source: source, began: time.Now(), old: map[string]digestEntry{}}
		if last != nil {
			for _, e := range last.Entries {
				h.old[e.Path] = e
			}
		}
		sum := sha256.New()
		if err := h.add(sum, "", nil); err != nil {
			return "", err
		}
		last = &digest{fmt.Sprintf("%x", sum.Sum(nil)), h.entries}
	}
	d.used[source] = last
	return last.Sum, nil
}

func (s Source) stat(below string) (fs.FileInfo, error) {
	if s.KeepLinks && below != "" {
		return os.Lstat(s.Path + below)
	}
	return os.Stat(s.Path + below)
}

func (s stamp) numbers() [5]int64 {
	return [5]int64{s.changed, s.modified, s.size, int64(s.id.device), int64(s.id.inode)}
}

func (e digestEntry) matches(info fs.FileInfo) bool {
	return e.Stamp[0] != 0 && e.Stamp == stampOf(info).numbers()
}

func (d *digest) isCurrent(source Source) bool {
	return tree.Each(len(d.Entries), func(i int) error {
		info, err := source.stat(d.Entries[i].Path)
		if err == nil && !d.Entries[i].matches(info) {
			err = errors.New("changed")
		}
		return err
	}) == nil
}

// A hasher reads one source.
type hasher struct {
	ctx     context.Context
	source  Source
	began   time.Time
	old     map[string]digestEntry
	entries []digestEntry
}

// add takes the directories above the entry, to end a loop of links.
func (h *hasher) add(sum io.Writer, below string, above []fs.FileInfo) error {
	if h.ctx.Err() != nil {
		return context.Cause(h.ctx)
	}
	path := h.source.Path + below
	info, err := h.source.stat(below)
	if errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		h.entries = append(h.entries, digestEntry{Path: below})
		fmt.Fprintf(sum, "%q missing\n", below)
		return nil
	}
	e, content := digestEntry{Path: below}, ""
	if stamp := stampOf(info); tickIsOver(stamp.changed, h.began) {
		e.Stamp = stamp.numbers()
	}
	switch old := h.old[below]; {
	case info.Mode().IsRegular() && old.matches(info):
		e.Sum = old.Sum
	case info.Mode().IsRegular():
		if e.Sum = fspath.Digest(path); e.Sum == "" {
			// A program may be executable but not readable.
			e.Sum = fmt.Sprint(stampOf(info).numbers())
		}
	case info.Mode().Type() == fs.ModeSymlink:
		content, err = os.Readlink(path)
	}
	h.entries = append(h.entries, e)
	fmt.Fprintf(sum, "%q %v %q %s\n", below, info.Mode(), content, e.Sum)
	if !info.IsDir() || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		return err
	}
	children, err := os.ReadDir(path)
	for _, child := range children {
		if err == nil {
			err = h.add(sum, below+string(filepath.Separator)+child.Name(), append(above, info))
		}
	}
	return err
}

// tickIsOver reports whether any write after a moment must give a file another change time than it has.
func tickIsOver(changed int64, moment time.Time) bool {
	tick := 20 * time.Millisecond
	if changed%int64(time.Second) == 0 {
		tick = 2 * time.Second // the file system may keep whole seconds
	}
	return changed < moment.Add(-tick).UnixNano()
}
