package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// leftCache names the cache that holds the leftRecords of a repo. No app can have this name, and tests cannot write it.
const leftCache = "left+files"

// maxLeftRecords bounds the records for one folder that tests left.
const maxLeftRecords = 2000

// leftRecords is a directory with one record for each file that a run has left in the checkout. A record only changes
// advice, never what the guard permits, so one that is lost does no harm.
type leftRecords string

// record names the record of a file as it is now. Once someone changes or replaces the file, it has none.
func (r leftRecords) record(path string) string {
	state := path
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		state = fmt.Sprint(path, "\x00", info.Mode(), info.Size(), info.ModTime().UnixNano())
	}
	sum := sha256.Sum256([]byte(state))
	return filepath.Join(string(r), hex.EncodeToString(sum[:16]))
}

// add records a file, or a folder and what is in it.
func (r leftRecords) add(top string) {
	count := 0
	_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if count++; err != nil || count > maxLeftRecords {
			return fs.SkipAll
		}
		return os.WriteFile(r.record(path), nil, 0o600)
	})
}

// holds reports whether a file, or a folder and all that is in it, is as a run left it.
func (r leftRecords) holds(top string) bool {
	return filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			_, err = os.Lstat(r.record(path))
		}
		return err
	}) == nil
}

// topOf returns path, or the highest folder above it that holds only what runs left. It is "" if none left path.
// A file that git tracks has become the user's, although it has not changed.
func (r leftRecords) topOf(path string, tracked func(string) bool) (top string) {
	for ; path != top && r.holds(path) && !tracked(path); path = filepath.Dir(path) {
		top = path
	}
	return top
}

func (s *Sandbox) withLeftRecords(use func(leftRecords)) {
	// Also a run that was interrupted must record what it left.
	if cache, err := s.Spec.Base.OpenCache(context.Background(), s.Spec.Repo, root.Toolchains, leftCache); err == nil {
		defer cache.Close()
		use(leftRecords(cache.Path))
	}
}

// RememberLeft records, for the advice of later runs, the files with absolute paths that tests left in the checkout.
func (s *Sandbox) RememberLeft(files []guard.Written) {
	if len(files) == 0 {
		return
	}
	s.withLeftRecords(func(records leftRecords) {
		for _, file := range files {
			records.add(file.Path)
		}
	})
}

// leftEarlier returns what an earlier run left, if the violation is a change to it. Otherwise it returns "".
func (s *Sandbox) leftEarlier(v guard.Violation) (top string) {
	if s.Spec.Test && v.Op == guard.Write && v.Class == guard.Harmful && v.Reason == guard.ReasonSource &&
		fspath.WithinAny(v.Target, s.Cell.Policy.Wider.Checkouts) {
		s.withLeftRecords(func(records leftRecords) { top = records.topOf(v.Target, s.tracked) })
	}
	return top
}
