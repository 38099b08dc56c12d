package root

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// These are the ages at which a sweep removes a half-made root, a kept root and an unused cache.
const (
	halfMadeAge = time.Minute
	keptAge     = 24 * time.Hour
	unusedAge   = 7 * 24 * time.Hour
)

// Swept is what a sweep did.
type Swept struct {
	Removed, InUse []string
	Ended          int
}

// Sweep removes stale roots and ends their processes. If all names a checkout, it also removes that checkout's kept
// roots and caches. It continues after a failure.
func (b Base) Sweep(ctx context.Context, all string) (Swept, error) {
	s := sweep{all: findCheckout(all)}
	base, roots, err := b.candidates()
	if err != nil {
		return s.Swept, err
	}
	var errs []error
	for _, root := range roots {
		if ctx.Err() != nil {
			return s.Swept, context.Cause(ctx)
		}
		if err := s.root(root); err != nil {
			errs = append(errs, fmt.Errorf("sweep %s: %w", root, err))
		}
	}
	errs = append(errs, s.caches(base))
	return s.Swept, errors.Join(errs...)
}

type sweep struct {
	Swept
	// all is the checkout whose kept roots and caches the sweep also removes, or the zero value.
	all checkout
	// live is set if that checkout has a live root.
	live bool
}

// candidates lists the directories that are named like roots, in the base and in its twin in memory.
func (b Base) candidates() (base string, roots []string, err error) {
	if base, err = b.find(false); err != nil {
		return "", nil, err
	}
	onDisk, diskErr := rootsIn(base)
	inMemory, memoryErr := b.rootsInMemory()
	return base, append(onDisk, inMemory...), errors.Join(diskErr, memoryErr)
}

func rootsIn(base string) (roots []string, _ error) {
	entries, err := os.ReadDir(base)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the scratch roots: %w", err)
	}
	for _, e := range entries {
		if e.IsDir() && rootName().MatchString(e.Name()) {
			roots = append(roots, filepath.Join(base, e.Name()))
		}
	}
	return roots, nil
}

func (s *sweep) root(root string) error {
	if s.all.path == "" && time.Since(keptSince(root)) < keptAge {
		return nil
	}
	m, err := readMarker(root)
	switch {
	case errors.Is(err, errUnmarked):
		return s.halfMade(root)
	case errors.Is(err, errForeign):
		return nil
	case err != nil:
		return err
	}
	wanted := m.belongsTo(s.all)
	unlock, err := s.tryLock(root, root, wanted)
	if unlock == nil {
		s.live = s.live || wanted
		return err
	}
	defer unlock()
	// Read under the lock: the run may have ended since the first look.
	kept := keptSince(root)
	if !wanted && time.Since(kept) < keptAge {
		return nil
	}
	if !m.isCopy(root) {
		ended, err := m.Tag.End()
		s.Ended += ended
		if err != nil {
			return err
		}
	}
	if m.Keep && kept.IsZero() && !wanted {
		return removeOrKeep(root, true)
	}
	return s.removed(root, removeOrKeep(root, false))
}

// tryLock locks path for removal, through lockFile. It returns a nil function if path is in use or gone.
func (s *sweep) tryLock(path, lockFile string, report bool) (unlock func(), err error) {
	unlock, err = tryLock(lockFile, false)
	if errors.Is(err, errLocked) && report {
		s.InUse = append(s.InUse, path)
	}
	if errors.Is(err, errLocked) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return unlock, err
}

func (s *sweep) removed(path string, err error) error {
	if err == nil {
		s.Removed = append(s.Removed, path)
	}
	return err
}

// halfMade removes the root of a run that was killed before it had written its marker, or just after it had removed the
// marker. Such a root holds nothing but its private directory. The name alone proves nothing, because a user's
// my-sketchbook matches it too.
func (s *sweep) halfMade(root string) error {
	info, err := os.Lstat(root)
	if err != nil || time.Since(info.ModTime()) < halfMadeAge || !ownedByCaller(info) && os.Geteuid() != 0 {
		return nil
	}
	if !closedToOthers(info) || !holdsOnly(root, Private) || !holdsOnly(filepath.Join(root, Private), markerName) {
		return nil
	}
	unlock, err := s.tryLock(root, root, false)
	if unlock == nil {
		return err
	}
	defer unlock()
	return s.removed(root, removeOrKeep(root, false))
}

func holdsOnly(dir, name string) bool {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != name })
}

// Info describes a root. A root that is neither live nor kept is stale.
type Info struct {
	Marker
	Path       string
	Live, Kept bool
}

// List describes the roots in the base, oldest first, and changes nothing.
func (b Base) List() ([]Info, error) {
	_, roots, err := b.candidates()
	var found []Info
	for _, root := range roots {
		m, err := readMarker(root)
		if err != nil {
			continue
		}
		unlock, err := tryLock(root, true)
		live := errors.Is(err, errLocked)
		if err == nil {
			unlock()
		} else if !live {
			continue
		}
		found = append(found, Info{m, root, live, !live && !keptSince(root).IsZero()})
	}
	slices.SortStableFunc(found, func(a, b Info) int { return a.Created.Compare(b.Created) })
	return found, err
}

// InAllCheckouts returns the paths of the caches of c's kind that have one of the names, in every checkout of the base.
func (c *Cache) InAllCheckouts(names ...string) (paths []string) {
	kindDir := filepath.Dir(c.Path)
	for _, checkout := range subdirs(filepath.Dir(filepath.Dir(kindDir))) {
		for _, path := range subdirs(filepath.Join(checkout, filepath.Base(kindDir))) {
			if slices.Contains(names, filepath.Base(path)) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
