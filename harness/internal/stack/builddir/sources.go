package builddir

import (
	"encoding/binary"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Sources are the directories that a build reads. No file in them is opened, so each costs one stat.
type Sources struct {
	// Checkout is the top of the checkout, and Dir the directory in which the build runs.
	Checkout, Dir string
	// Base holds the roots and the output. It is left out if it lies in one of the others.
	Base string
}

// stamps maps each path to a hash of the path and of its metadata, which changes when the file is written.
type stamps map[string]uint64

func (s Sources) list() stamps {
	l := lister{base: s.Base, found: stamps{}}
	l.workers.SetLimit(runtime.GOMAXPROCS(0))
	l.add(s.Checkout)
	if !fspath.Within(s.Dir, s.Checkout) {
		l.add(s.Dir)
	}
	_ = l.workers.Wait() // no worker fails
	// A directory that a symlink leads to is a source too. One that holds the checkout, such as the home, is too much.
	for listed := []string{s.Checkout, s.Dir, s.Base}; len(l.linked) > 0; {
		targets := slices.Sorted(slices.Values(l.linked))
		l.linked = nil
		for _, dir := range targets {
			if !fspath.WithinAny(dir, listed) && !fspath.Within(s.Checkout, dir) {
				listed = append(listed, dir)
				l.add(dir)
			}
		}
		_ = l.workers.Wait()
	}
	// Even git status writes to .git, so only the commit counts: a build may put it into a version number.
	// A worktree's third directory is that of the main checkout.
	gitDirs := fspath.GitDirs(s.Checkout)
	for _, dir := range gitDirs[:min(2, len(gitDirs))] {
		for _, path := range []string{filepath.Join(dir, "HEAD"), filepath.Join(dir, "logs", "HEAD")} {
			l.found[path], _ = stampOf(path)
		}
	}
	return l.found
}

// A lister reads directories in parallel.
type lister struct {
	base    string
	workers errgroup.Group
	mu      sync.Mutex
	found   stamps
	// linked holds the directories that symlinks lead to.
	linked []string
}

func (l *lister) add(dir string) {
	entries, _ := os.ReadDir(dir) // the build cannot read it either
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Name() == ".git" || path == l.base {
			continue
		}
		if stamp, exists := stampOf(path); exists {
			l.mu.Lock()
			l.found[path] = stamp
			l.mu.Unlock()
		}
		if entry.Type() == fs.ModeSymlink && fspath.IsDir(path) {
			target := fspath.Resolve(path)
			l.mu.Lock()
			l.linked = append(l.linked, target)
			l.mu.Unlock()
		}
		if entry.IsDir() && !l.workers.TryGo(func() error { l.add(path); return nil }) {
			l.add(path)
		}
	}
}

// stampOf leaves out a directory's times, which a temporary file changes. A symlink to a file also stands for the file.
func stampOf(path string) (stamp uint64, exists bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, false
	}
	data := appendMetadata([]byte(path), info)
	if info.Mode().Type() == fs.ModeSymlink {
		if target, err := os.Stat(path); err == nil {
			data = appendMetadata(data, target)
		}
	}
	hash := fnv.New64a()
	hash.Write(data)
	return hash.Sum64(), true
}

func appendMetadata(data []byte, info fs.FileInfo) []byte {
	numbers := []int64{int64(info.Mode()), info.Size(), info.ModTime().UnixNano(), changeTime(info)}
	if info.IsDir() {
		numbers = numbers[:1]
	}
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

// only returns the files that are also in other, with the same stamp.
func (s stamps) only(other stamps) stamps {
	same := stamps{}
	for path, stamp := range other {
		if s[path] == stamp {
			same[path] = stamp
		}
	}
	return same
}

func (s stamps) sumWithout(other stamps) (sum uint64) {
	for path, stamp := range s {
		if _, excluded := other[path]; !excluded {
			sum += stamp
		}
	}
	return sum
}

// refresh takes each file's stamp again, and drops the files that are gone.
func (s stamps) refresh() {
	for path := range s {
		if stamp, exists := stampOf(path); exists {
			s[path] = stamp
		} else {
			delete(s, path)
		}
	}
}

// Stamp returns a number that differs after any write to the sources.
func (s Sources) Stamp() uint64 { return s.list().sumWithout(nil) }

// Stamp returns a number that differs after any write below a directory.
func Stamp(dir string) uint64 {
	l := lister{found: stamps{}}
	l.workers.SetLimit(runtime.GOMAXPROCS(0))
	l.add(dir)
	_ = l.workers.Wait() // no worker fails
	return l.found.sumWithout(nil)
}
