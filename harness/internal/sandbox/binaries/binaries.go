// Package binaries keeps the test binaries that go links, for later runs.
//
// go caches what it compiles, but links every test binary again at every run that is not cached, and that is most of
// such a run's time. So go's flag -toolexec names a shell script, which copies a kept binary instead of linking it. The
// flag is part of none of go's cache keys. A script starts several times faster than a copy of this program, and can
// run under the guard, where the init functions of this program might not.
//
// The script only reads the kept binaries. It leaves a new binary as a draft, and writes a line to a log when the draft
// is complete. A [Store], outside the guard, moves those drafts into place and removes old binaries.
//
// It may import root, and the packages in files.
package binaries

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

//go:embed toolexec.sh
var script []byte

// These are the names of a checkout's two caches: for the go that scratchkit starts, and for any that a job starts.
const (
	OfTests = "go+binaries"
	OfJobs  = "go+suite-binaries"
)

const (
	scriptName = "scratchkit-toolexec"
	// A cache holds the binaries, each named after go's hash of its link, and these two.
	indexName, draftsName = "index", "drafts"

	// A package keeps this many binaries, such as one with -race and one without.
	perPackage = 2
	// The binaries of all checkouts together take at most this much space. See also limitFor.
	sizeLimit = 4 << 30
	// Drafts are collected this often, so that a long run does not fill the disk with them.
	collectEvery = time.Second
	// A draft of this age is from a run that was killed.
	abandonedAge = time.Minute
)

// A Store serves the go commands of one run.
type Store struct {
	cache *root.Cache
	// dir holds the script and its log. draft is the start of the path of each of this run's drafts.
	dir, draft string
	began      time.Time
	// boot identifies this boot of the machine.
	boot string
	// logRead is how many bytes of the log have been dealt with.
	logRead int
	// grew is set once this run has added a binary.
	grew bool
	stop func()
}

// An entry describes a kept binary. A file that no longer has the Size and the time at which it was Written is damaged.
type entry struct {
	Package, Boot string
	Size          int64
	Written, Used time.Time
}

// Start checks the binaries in a cache, and makes the directory dir for the script. The caller must Close the Store
// before it closes the cache. Start returns nil if binaries cannot be kept here, and go then links as usual.
func Start(ctx context.Context, cache *root.Cache, dir string) *Store {
	s := &Store{cache: cache, dir: dir, began: time.Now()}
	s.draft = filepath.Join(s.Drafts(), rand.Text())
	var err error
	// A Makefile may put GOFLAGS on a command line, where quotes would mean something else than they do to go.
	if s.boot, err = bootID(); err != nil || !plainPath().MatchString(dir) {
		return nil
	}
	file := filepath.Join(dir, scriptName)
	err = errors.Join(os.MkdirAll(s.Drafts(), 0o700), os.Mkdir(dir, 0o755), os.WriteFile(file, script, 0o755))
	if err != nil || !canRun(file) || !canRun("/bin/sh") || s.collect(ctx, nil) != nil {
		return nil
	}
	stopping := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() { s.follow(ctx, stopping) })
	s.stop = func() {
		close(stopping)
		following.Wait()
	}
	return s
}

var (
	plainPath = lazy.Regexp(`^[\pL\pN/_.+@-]+$`)
	ownFlag   = lazy.Regexp(`-toolexec=\S*/` + scriptName + `(\s+|$)`)
	logLine   = lazy.Regexp(`^(?:used ([\w-]{20})|linked ([\w-]{20}) (\d+) (.*))\n$`)
)

// Flag returns the flag for go test, or for GOFLAGS. It also adds to go's environment what the script needs.
func (s *Store) Flag(vars map[string]string) string {
	vars["SCRATCHKIT_DRAFT"] = s.draft
	return "-toolexec=" + filepath.Join(s.dir, scriptName)
}

// WithoutFlag removes the flag of an enclosing run from a value of GOFLAGS.
func WithoutFlag(goFlags string) string {
	if !strings.Contains(goFlags, scriptName) {
		return goFlags
	}
	return strings.TrimSpace(ownFlag().ReplaceAllString(goFlags, ""))
}

// Drafts is the one directory of the cache to which the script writes.
func (s *Store) Drafts() string { return filepath.Join(s.cache.Path, draftsName) }

// Close collects the last drafts. The go commands must have ended.
func (s *Store) Close() {
	s.stop()
	if s.grew {
		s.trimAllCheckouts()
	}
}

func (s *Store) follow(ctx context.Context, stopping <-chan struct{}) {
	ticker := time.NewTicker(collectEvery)
	defer ticker.Stop()
	for running := true; running; {
		select {
		case <-stopping:
			running = false
		case <-ticker.C:
		}
		log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // missing until the first link
		if end := bytes.LastIndexByte(log, '\n') + 1; end > s.logRead {
			_ = s.collect(ctx, log[s.logRead:end]) // at worst the next run links again
			s.logRead = end
		}
	}
}

// collect acts on lines of the log, and then removes every file that the cache should not hold.
func (s *Store) collect(ctx context.Context, log []byte) error {
	unlock, err := s.cache.LockForWriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	index := loadIndex(s.cache.Path)
	before := maps.Clone(index)
	for line := range bytes.Lines(log) {
		if m := logLine().FindStringSubmatch(string(line)); m != nil && m[2] != "" {
			s.add(index, m[2], s.draft+"."+m[2]+"."+m[3], m[4])
		} else if m != nil && index[m[1]].Size > 0 {
			used := index[m[1]]
			used.Used = s.began
			index[m[1]] = used
		}
	}
	maps.DeleteFunc(index, func(id string, e entry) bool { return !s.isWhole(filepath.Join(s.cache.Path, id), e) })
	if err := s.trimToDisk(index); err != nil {
		return err
	}
	if err := s.removeOthers(index); err != nil || maps.Equal(index, before) {
		return err
	}
	return gobfile.Replace(filepath.Join(s.cache.Path, indexName), index)
}

// loadIndex returns no entries for an index that is missing or damaged.
func loadIndex(cache string) (index map[string]entry) {
	if gobfile.Load(filepath.Join(cache, indexName), &index) != nil || index == nil {
		return map[string]entry{}
	}
	return index
}

// isWhole trusts no file of an earlier boot, which may lack its content after a crash of the machine. To prevent that,
// each link would have to wait for the disk.
func (s *Store) isWhole(file string, e entry) bool {
	info, err := os.Lstat(file)
	return err == nil && info.Size() == e.Size && info.ModTime().Equal(e.Written) && e.Boot == s.boot
}

// trimAllCheckouts applies the limit to all caches together. Otherwise the worktrees of one week could fill the disk.
// It takes no lock and changes no index, because the script and collect both expect a binary to vanish.
func (s *Store) trimAllCheckouts() {
	all := map[string]entry{}
	for _, cache := range s.cache.InAllCheckouts(OfTests, OfJobs) {
		for id, e := range loadIndex(cache) {
			e.Package = cache + " " + e.Package
			all[filepath.Join(cache, id)] = e
		}
	}
	files := slices.Collect(maps.Keys(all))
	maps.DeleteFunc(all, func(file string, e entry) bool { return !s.isWhole(file, e) })
	if s.trimToDisk(all) != nil {
		return
	}
	for _, file := range files {
		if _, kept := all[file]; !kept {
			_ = os.Remove(file) // another run may have been first
		}
	}
}

// add moves a draft into place. If that fails, the draft is removed later as abandoned.
func (s *Store) add(index map[string]entry, id, draft, importPath string) {
	info, err := os.Lstat(draft)
	if err == nil && info.Mode().IsRegular() && os.Rename(draft, filepath.Join(s.cache.Path, id)) == nil {
		index[id] = entry{Package: importPath, Boot: s.boot, Size: info.Size(), Written: info.ModTime(), Used: s.began}
		s.grew = true
	}
}

// trimToDisk deletes the entries for which the cache's file system has no room.
func (s *Store) trimToDisk(index map[string]entry) error {
	size, free, err := diskSpace(s.cache.Path)
	if err != nil {
		return err
	}
	for _, e := range index {
		free += e.Size
	}
	trim(index, limitFor(size, free))
	return nil
}

// limitFor returns the space for binaries on a file system of this size, which would have so much free without them.
// The tests need most of that themselves.
func limitFor(size, free int64) int64 { return min(sizeLimit, size/10, free/3) }

// trim deletes the entries that were used longest ago. Of those that one run has used it prefers the older ones.
// Otherwise a repo whose binaries do not all fit would lose each of them just before its turn.
func trim(index map[string]entry, limit int64) {
	counts := map[string]int{}
	for _, id := range slices.SortedFunc(maps.Keys(index), func(a, b string) int {
		return cmp.Or(index[b].Used.Compare(index[a].Used), index[a].Written.Compare(index[b].Written))
	}) {
		if e := index[id]; counts[e.Package] < perPackage && e.Size <= limit {
			counts[e.Package]++
			limit -= e.Size
		} else {
			delete(index, id)
		}
	}
}

// removeOthers removes the files that are not in the index, and abandoned drafts.
func (s *Store) removeOthers(index map[string]entry) error {
	drafts, _ := os.ReadDir(s.Drafts()) // no draft is ever used without its line in a log
	for _, draft := range drafts {
		if info, err := draft.Info(); err == nil && time.Since(info.ModTime()).Abs() > abandonedAge {
			_ = os.RemoveAll(filepath.Join(s.Drafts(), draft.Name()))
		}
	}
	files, err := os.ReadDir(s.cache.Path)
	for _, file := range files {
		if _, kept := index[file.Name()]; !kept && file.Name() != indexName && file.Name() != draftsName {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.cache.Path, file.Name())))
		}
	}
	return err
}
