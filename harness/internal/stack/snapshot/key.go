package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// Key maps the name of each thing that went into an image to its value or its hash.
type Key map[string]string

// Hash returns a short text that differs for any other key.
func (k Key) Hash() string {
	sum := sha256.New()
	fmt.Fprint(sum, magic)
	for _, name := range slices.Sorted(maps.Keys(k)) {
		fmt.Fprintf(sum, "%q %q\n", name, k[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// Difference names one thing in which two keys differ, or returns "".
func (k Key) Difference(other Key) string {
	for _, name := range slices.Sorted(maps.Keys(k)) {
		if k[name] != other[name] {
			return name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(other)) {
		if _, ok := k[name]; !ok {
			return name
		}
	}
	return ""
}

// A Finder lists the programs and files that the words of commands name. It reads none of them. Listing too much at
// worst makes an image anew.
type Finder struct {
	// Dir is where the commands run, Path their PATH, and Repo the checkout.
	Dir, Path, Repo string
	// Written are the directories that the run itself writes to. Nothing in them is listed.
	Written []string
	// Found is the set of paths so far.
	Found map[string]bool

	searched   map[string]bool
	stablePath string
}

// Add takes the expanded words of one command.
func (f *Finder) Add(words []string) {
	if f.Found == nil {
		f.Found, f.searched = map[string]bool{}, map[string]bool{}
		// Without the directories in which init may put programs, a word means the same before and after.
		dirs := slices.DeleteFunc(filepath.SplitList(f.Path), f.isWritten)
		f.stablePath = strings.Join(dirs, string(filepath.ListSeparator))
	}
	for _, word := range words {
		f.addWord(word)
		f.addText(word)
	}
}

// addText takes what may be shell code, or an option such as --file=seed.sql.
func (f *Finder) addText(text string) {
	separates := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("\"'`;&|<>()=,!@", c) }
	for _, word := range strings.FieldsFunc(text, separates) {
		f.addWord(word)
	}
}

func (f *Finder) addWord(word string) {
	if word == "" || f.searched[word] {
		return
	}
	f.searched[word] = true
	hasSlash := strings.ContainsAny(word, "/"+string(filepath.Separator))
	if word[0] != '-' { // most words are options, and every reset would search all of PATH for each
		if program, err := fspath.LookPath(word, f.stablePath, f.Dir); err == nil {
			f.addFile(program)
		}
	}
	path := filepath.Clean(fspath.Abs(f.Dir, word))
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.Mode().IsRegular() && (info.Size() > 0 || fspath.Within(path, f.Repo)): // those of /proc have no size
		f.addFile(path)
	// A bare word such as "test" is seldom meant as a directory, and "." would be all of the repo.
	case info.IsDir() && hasSlash && fspath.Below(path, f.Repo) && !fspath.Within(f.Dir, path):
		if !f.isWritten(path) && !fspath.AboveAny(path, f.Written) {
			f.Found[path] = true
		}
	}
}

func (f *Finder) isWritten(path string) bool { return fspath.WithinAny(path, f.Written) }

func (f *Finder) addFile(path string) {
	if path = filepath.Clean(path); !f.isWritten(path) {
		f.Found[path] = true
	}
}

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
	Sum string
	// Version is a hash of the entries' times and inodes.
	Version string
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
	_ = gobfile.Replace(d.file, kept)
}

// Sum returns a hash of a source's names, modes and contents. Times do not count. A missing source has a hash too.
// The version differs after any write, also after one that has put the old content back.
func (d *Digests) Sum(ctx context.Context, source Source) (content, version string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.used[source]
	if last == nil {
		last = d.known[source]
	}
	if last == nil || last.Version == "" || !last.isCurrent(source) {
		h := hasher{ctx: ctx, source: source, began: time.Now(), old: map[string]digestEntry{}, version: sha256.New()}
		if last != nil {
			for _, e := range last.Entries {
				h.old[e.Path] = e
			}
		}
		sum := sha256.New()
		if err := h.add(sum, "", nil); err != nil {
			return "", "", err
		}
		last = &digest{fmt.Sprintf("%x", sum.Sum(nil)), fmt.Sprintf("%x", h.version.Sum(nil)), h.entries}
	}
	d.used[source] = last
	return last.Sum, last.Version, nil
}

// Version returns a text that differs after any write to a file, or any change of the names in a directory.
func Version(info fs.FileInfo) string {
	return fmt.Sprintln(info.Size(), info.ModTime().UnixNano(), stampOf(info).numbers())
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
	version hash.Hash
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
	fmt.Fprint(h.version, Version(info))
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
