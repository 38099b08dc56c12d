package judge

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/leftfiles"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

// createdFiles remembers which paths in the checkout are the run's own, because only those may be changed. The packages
// of one run have a judge each, and may work on each other's files, so the judges share a journal.
type createdFiles struct {
	journal leftfiles.Journal
	paths   map[string]bool
	// earlier returns what earlier runs have left.
	earlier func() leftfiles.List
	// unseenSince is the time at which the tree started. It is set only if the guard level cannot see the files that
	// native code and other programs create. A file that is created after that time counts as the run's own. Otherwise
	// a test could not remove a file that it had a compiler build.
	unseenSince time.Time
}

func newCreatedFiles(c backend.Config) createdFiles {
	files := createdFiles{journal: leftfiles.Journal(c.Policy.CreatedRecords), paths: map[string]bool{}}
	files.earlier = sync.OnceValue(func() leftfiles.List {
		if files.journal == "" {
			return nil
		}
		return leftfiles.Read(files.journal.Earlier())
	})
	if can := c.Status.Can(); can.Report && !can.SeeAllCalls {
		const clockTick = 10 * time.Millisecond // file times come from a clock that lags by up to this much
		files.unseenSince = time.Now().Add(-clockTick)
	}
	return files
}

// add records a path. moved is set if it may be a directory that comes with its contents.
func (c *createdFiles) add(path string, moved bool) {
	if key := fspath.Key(path); !c.paths[key] || moved {
		c.paths[key] = true
		c.journal.Mark(path, moved || !c.unseenSince.IsZero())
	}
}

// holds reports whether the run has created path, or a directory above it.
func (c *createdFiles) holds(path string) bool {
	for path = fspath.Key(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if c.paths[path] || c.journal.Has(path) {
			return true
		}
	}
	return false
}

// hasCreated reports whether path is the run's own. The caller holds the lock.
func (t *Tree) hasCreated(path string) bool {
	since, p := t.created.unseenSince, t.policy
	mayCreate := fspath.WithinAny(path, p.Wider.Checkouts) || fspath.CoveredByAny(path, p.Grant.Create)
	return t.created.holds(path) ||
		!since.IsZero() && mayCreate && !fspath.WithinAny(path, p.Wider.GitDirs) && birthOf(path).After(since)
}

// wasLeft reports whether path is as an earlier run left it. The caller holds the lock.
func (t *Tree) wasLeft(path string) bool {
	return fspath.WithinAny(path, t.policy.Wider.Checkouts) && t.created.earlier().Holds(path, t.hasCreated)
}

// maxLooks limits how many checks of paths in the real home are recorded, and so the time spent on finding their tests.
const maxLooks = 200

// noteLook records which test has asked about a path in the real home.
func (c *Call) noteLook(path string) {
	c.Lock()
	known := slices.ContainsFunc(c.looks, func(w guard.Written) bool { return w.Path == path })
	if len(c.looks) >= maxLooks || known && !c.mayReadStack() {
		return
	}
	site := c.Caller.Site()
	if !slices.ContainsFunc(c.looks, func(w guard.Written) bool { return w.Path == path && w.Test == site.Test }) {
		c.looks = append(c.looks, guard.Written{Path: path, Test: site.Test, File: site.File, Line: site.Line})
	}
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

// ownsTemporary reports whether this run, an app that it needs, or one of its suites has created an entry of a
// temporary directory.
func (c *Call) ownsTemporary(entry string) (owns bool) {
	if c.policy.Root == "" {
		return c.created.holds(entry)
	}
	asSupervisor(func() { owns = c.ownerOf(entry) != "" })
	return owns
}

// ownerOf returns the root that has created an entry of a temporary directory. It returns "" unless this tree may use
// that root's entries. It must run as the supervisor.
func (c *Call) ownerOf(entry string) string {
	return c.findRoot(func(root string) bool { return shm.Owns(root, entry) })
}

func (c *Call) findRoot(owns func(root string) bool) string {
	if owns(c.policy.Root) {
		return c.policy.Root
	}
	for _, root := range slices.Concat(c.policy.PeerRoots, shm.Guests(c.policy.Root)) {
		if owns(root) {
			return root
		}
	}
	return ""
}

// AnyRoot reports whether owns holds for the root of this run, of an app that it needs, or of one of its suites.
func (c *Call) AnyRoot(owns func(root string) bool) (found bool) {
	if c.policy.Root != "" {
		asSupervisor(func() { found = c.findRoot(owns) != "" })
	}
	return found
}

// Record lets add note in the tree's root that the tree has created something.
func (c *Call) Record(add func(root string) error) {
	asSupervisor(func() {
		_ = add(c.policy.Root) // if this fails, the next use is refused and reported
		c.joinApps()
	})
}

// joinApps lets the apps use what tests have created. The apps started before the tests' root existed, so their
// policies cannot name it. It must run as the supervisor.
func (c *Call) joinApps() {
	if c.policy.Test {
		for _, app := range c.policy.PeerRoots {
			_ = shm.AddGuest(app, c.policy.Root) // if this fails, what the tests created only stays closed to that app
		}
	}
}

// keepIfOlder is called before a permitted rename or hard link into a temporary directory. Unless the run has created
// the source, the destination may become the only copy of the user's data, so the clean-up must leave it. The record
// also covers the copy that mv makes when the rename crosses file systems.
func (c *Call) keepIfOlder(source, destination string) (refusal syscall.Errno) {
	p := c.policy
	c.Lock()
	if p.Root == "" || source == p.Self || fspath.WithinAny(source, p.Own) || c.hasCreated(source) {
		return 0
	}
	asSupervisor(func() {
		if from := shm.Entry(source); from != "" {
			if root := c.ownerOf(from); root != "" && !shm.Kept(root, from) {
				return
			}
		}
		if to := shm.Entry(destination); to != "" {
			refusal = ErrnoOf(shm.Keep(cmp.Or(c.ownerOf(to), p.Root), to))
		}
	})
	return refusal
}

// noteTemporary records a permitted call that creates or removes an entry of a temporary directory. If someone else
// has created the entry meanwhile, taken is set and the call must be judged again.
func (c *Call) noteTemporary(path string, u Use, missing bool) (refusal syscall.Errno, taken bool) {
	c.temporary = path
	switch {
	case shm.Entry(path) != path:
	case c.policy.Root == "":
		c.created.add(path, false)
	case u == Remove:
		asSupervisor(func() { shm.Removing(c.policy.Root, path) })
	case missing || u == Replace:
		asSupervisor(func() {
			err := shm.Creating(c.policy.Root, path, !missing)
			refusal, taken = ErrnoOf(err), errors.Is(err, shm.ErrTaken)
			c.joinApps()
		})
	}
	return refusal, taken
}

// Queue notes a call that would create, use or remove a POSIX message queue. It reports whether that queue exists and
// belongs to another program.
func (c *Call) Queue(path string, u Use) (foreign bool, refusal syscall.Errno) {
	exists := shm.Exists(path)
	switch {
	case exists && u == Create:
		return false, syscall.EEXIST
	case exists && !c.ownsTemporary(path):
		return true, 0
	case !exists && u != Create && u != Write:
		return false, syscall.ENOENT
	}
	refusal, taken := c.noteTemporary(path, u, !exists)
	if taken {
		return c.Queue(path, u)
	}
	return false, refusal
}

// asSupervisor calls f on another thread, because a worker's own may act as the program's user.
func asSupervisor(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}
