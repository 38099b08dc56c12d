package judge

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/blame"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// createdFiles remembers which paths in the checkout this run has created, because only those may be changed.
//
// The packages of one run have a judge each, and may work on each other's files. So each path is also recorded as
// an empty file, named by its hash, in a directory that they share.
type createdFiles struct {
	shared string // may be ""
	paths  map[string]bool
	// unseenSince is when the tree first started a program whose calls are not judged, or zero.
	unseenSince time.Time
}

func (c *createdFiles) marker(path string) string {
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(c.shared, hex.EncodeToString(sum[:16]))
}

func (c *createdFiles) add(path string) {
	path = fspath.Key(path)
	c.paths[path] = true
	if c.shared != "" {
		_ = os.WriteFile(c.marker(path), nil, 0o600) // without it, other packages only may not change the file
	}
}

// holds reports whether the run has created path, or a directory above it.
func (c *createdFiles) holds(path string) bool {
	for path = fspath.Key(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if c.paths[path] || c.shared != "" && fspath.Exists(c.marker(path)) {
			return true
		}
	}
	return false
}

// ExpectUnseenFiles says that a program whose calls are not judged is about to start. What is created from now on may
// be its work, so it counts as the run's own. Otherwise a test could not remove what it had a compiler build.
func (c *Call) ExpectUnseenFiles() {
	const clockTick = 20 * time.Millisecond // file times come from a clock that lags by up to this much
	c.Lock()
	if c.created.unseenSince.IsZero() {
		c.created.unseenSince = time.Now().Add(-clockTick)
	}
}

// hasCreated reports whether path is the run's own. The caller holds the lock.
func (t *Tree) hasCreated(path string) bool {
	since, p := t.created.unseenSince, t.policy
	mayCreate := fspath.WithinAny(path, p.Wider.Checkouts) || fspath.CoveredByAny(path, p.Grant.Create)
	return t.created.holds(path) ||
		!since.IsZero() && mayCreate && !fspath.WithinAny(path, p.Wider.GitDirs) && birthOf(path).After(since)
}

// maxWritten bounds the list of written files, and the time spent on finding their tests.
const maxWritten = 2000

// noteWritten records who first wrote a path in the scratch home or the checkout.
func (c *Call) noteWritten(path string) {
	c.Lock()
	if _, known := c.written[path]; known {
		return
	}
	if len(c.written) >= maxWritten {
		// Most are temporary files, which are gone by now. Look again only once the list may have changed.
		if c.writtenOverflow++; c.writtenOverflow%maxWritten == 1 {
			maps.DeleteFunc(c.written, func(path string, _ blame.Site) bool { return !fspath.Exists(path) })
		}
		return
	}
	c.written[path] = c.Caller.Site()
}

func (t *Tree) listWritten() (list []guard.Written) {
	for _, path := range slices.Sorted(maps.Keys(t.written)) {
		site := t.written[path]
		list = append(list, guard.Written{Path: path, Test: site.Test, File: site.File, Line: site.Line})
	}
	return list
}
