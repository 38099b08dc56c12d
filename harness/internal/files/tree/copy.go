// Package tree copies and removes directory trees, and changes their owner. It follows no symlink below the top
// directory. Removing and changing the owner stop at mount points.
//
// Of this repository it may import only fspath and proc.
package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// maxRewritten bounds the files that are read into memory.
const maxRewritten = 16 << 20

// Range is a part of a file. End is the offset after its last byte.
type Range struct{ Start, End int64 }

// SourceError is something in the source that cannot be copied.
type SourceError struct{ Err error }

func (e *SourceError) Error() string { return e.Err.Error() }

func (e *SourceError) Unwrap() error { return e.Err }

// Copy copies a file or directory with its modes and times, and the symlinks in it as symlinks. It merges directories
// and replaces anything else that is in the way. If rewrite is set, the text of every file goes through it. The
// destination must be free of symlinks, and no other process may be changing it.
func Copy(ctx context.Context, from, to string, rewrite func(string) (string, error)) error {
	info, err := os.Stat(from)
	if err != nil {
		return &SourceError{err}
	}
	from = fspath.Resolve(from)
	if fspath.Within(to, from) {
		return &SourceError{fmt.Errorf("%s holds the place that it would be copied to, %s", from, to)}
	}
	defer makeWritable(filepath.Dir(to))()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	c := copier{ctx, newWorkers(), rewrite}
	return c.copy(from, to, info.Mode().Type())
}

// CheckTexts returns the first error that rewrite would give in a Copy of from. It leaves other errors to the Copy.
func CheckTexts(ctx context.Context, from string, rewrite func(string) (string, error)) error {
	return filepath.Walk(fspath.Resolve(from), func(path string, info fs.FileInfo, walkErr error) error {
		if walkErr != nil || !info.Mode().IsRegular() || info.Size() > maxRewritten || ctx.Err() != nil {
			return nil //nolint:nilerr // the Copy reports it
		}
		data, _ := os.ReadFile(path)
		if _, err := rewrite(string(data)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// makeWritable makes dir, or the nearest directory above it, writable until restore is called: an earlier copy may have
// left it read-only.
func makeWritable(dir string) (restore func()) {
	dir = fspath.Nearest(dir)
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || info.Mode()&0o200 != 0 || os.Chmod(dir, info.Mode()|0o200) != nil {
		return func() {} // the copy will say what is wrong, if anything
	}
	return func() { _ = os.Chmod(dir, info.Mode()) }
}

type copier struct {
	ctx     context.Context
	workers workers
	rewrite func(string) (string, error)
}

func (c *copier) copy(from, to string, kind fs.FileMode) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	var create func(from, to string) error
	switch {
	case kind.IsDir():
		return c.copyDir(from, to)
	case kind == fs.ModeSymlink:
		create = copyLink
	case !kind.IsRegular():
		err := fmt.Errorf("%s is a FIFO, socket or device; only files, folders and links can be copied", from)
		return &SourceError{err}
	case c.rewrite != nil:
		create = c.rewriteFile
	default:
		create = func(from, to string) error { return copyFile(c.ctx, from, to) }
	}
	err := create(from, to)
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := os.Lstat(to); statErr == nil && info.IsDir() {
			return &SourceError{fmt.Errorf("%s is not a folder, but its place, %s, is one", from, to)}
		}
		if err = os.Remove(to); err == nil {
			err = create(from, to)
		}
	}
	return err
}

func (c *copier) copyDir(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	info, statErr := source.Stat()
	entries, err := source.ReadDir(-1)
	source.Close()
	if err = errors.Join(statErr, err); err != nil {
		return err
	}
	merge := false
	if err = os.Mkdir(to, 0o700); errors.Is(err, fs.ErrExist) {
		if there, statErr := os.Lstat(to); statErr == nil && there.IsDir() {
			merge, err = true, nil
			defer makeWritable(to)()
		} else if err = os.Remove(to); err == nil {
			err = os.Mkdir(to, 0o700)
		}
	}
	if err != nil {
		return err
	}
	err = c.workers.each(len(entries), false, func(i int) error {
		name := string(filepath.Separator) + entries[i].Name()
		return c.copy(from+name, to+name, entries[i].Type())
	})
	if err != nil || merge {
		return err
	}
	return copyModeAndTime(to, info)
}

func copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

func (c *copier) rewriteFile(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if info.Size() > maxRewritten {
		err := fmt.Errorf("%s is over %d MiB, too large for a template; make it a fixture", from, maxRewritten>>20)
		return &SourceError{err}
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	text, err := c.rewrite(string(data))
	if err != nil {
		return &SourceError{fmt.Errorf("%s: %w", from, err)}
	}
	return create(to, info, func(f *os.File) error {
		_, err := f.WriteString(text)
		return err
	})
}

func create(path string, like fs.FileInfo, fill func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(f), f.Close()); err != nil {
		return err
	}
	return copyModeAndTime(path, like)
}

func copyModeAndTime(path string, like fs.FileInfo) error {
	if err := os.Chtimes(path, time.Time{}, like.ModTime()); err != nil {
		return err
	}
	return os.Chmod(path, like.Mode().Perm())
}

// batch is how many entries of a directory one worker takes at a time.
const batch = 64

// workers limits the extra goroutines of a recursive walk. When all are busy, the caller does the work itself, so the
// walk cannot deadlock and holds few descriptors.
type workers chan struct{}

func newWorkers() workers { return make(workers, min(runtime.GOMAXPROCS(0), 8)-1) }

// Each calls do for 0 to n-1, on several processors, and stops at the first error.
func Each(n int, do func(i int) error) error { return newWorkers().each(n, false, do) }

// each calls do for 0 to n-1 and returns the first error. It stops at that error unless keepGoing is set.
func (w workers) each(n int, keepGoing bool, do func(i int) error) error {
	var (
		mu      sync.Mutex
		next    int
		first   error
		started sync.WaitGroup
	)
	size := max(1, min(batch, n/16))
	take := func(err error) (from, to int) {
		mu.Lock()
		defer mu.Unlock()
		if first == nil {
			first = err
		}
		if first != nil && !keepGoing {
			next = n
		}
		from, next = next, min(next+size, n)
		return from, next
	}
	var work func()
	work = func() {
		for from, to := take(nil); from < to; {
			if to < n {
				select {
				case w <- struct{}{}:
					started.Go(func() { work(); <-w })
				default:
				}
			}
			var failed error
			for i := from; i < to && (failed == nil || keepGoing); i++ {
				if err := do(i); failed == nil {
					failed = err
				}
			}
			from, to = take(failed)
		}
	}
	work()
	started.Wait()
	return first
}
