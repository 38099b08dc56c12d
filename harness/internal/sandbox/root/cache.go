package root

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// CacheKind is a kind of directory that outlives a run.
type CacheKind string

// The kinds of cache. A Shared cache is named after a home, and every other cache after an app.
const (
	Build      CacheKind = "build"
	Passwords  CacheKind = "passwords"
	Shared     CacheKind = "shared"
	Snapshots  CacheKind = "snapshots"
	Toolchains CacheKind = "toolchains"
)

const cachesName = "scratchkit-cache"

// Cache is a directory that every run of one checkout gets. No sweep removes it until Close.
type Cache struct {
	Path  string
	Close func()
}

// LastingVariable is the environment variable that names a second base. Guarded tests get it because their own base is
// removed with the run, so a service that they start would be initialised again in every run.
const LastingVariable = "SCRATCH_LASTING_BASE"

// Lasting returns the base for snapshots and for the passwords that they hold.
func (b Base) Lasting() Base { return cmp.Or(b, Base(os.Getenv(LastingVariable))) }

// OpenCache makes a cache, or finds it as the last run left it.
func (b Base) OpenCache(ctx context.Context, checkout string, kind CacheKind, name string) (*Cache, error) {
	if kind == Snapshots || kind == Passwords {
		b = b.Lasting()
	}
	base, err := b.Make()
	if err != nil {
		return nil, err
	}
	owner := findCheckout(checkout)
	// A sweep may remove any of these directories until the lock is held.
	for range 100 {
		var c *Cache
		if c, err = openCache(ctx, base, owner, string(kind), name); err == nil {
			return c, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return nil, fmt.Errorf("open the %s folder %q: %w", kind, name, err)
}

// CachePath returns the path that a cache has in the root's base. It does not create the cache.
func (r *Root) CachePath(checkout string, kind CacheKind, name string) string {
	return filepath.Join(findCheckout(checkout).cacheDir(r.Base), string(kind), name)
}

func openCache(ctx context.Context, base string, owner checkout, kind, name string) (*Cache, error) {
	path, dir := base, owner.cacheDir(base)
	for _, next := range []string{cachesName, filepath.Base(dir), kind} {
		path = filepath.Join(path, next)
		if err := makeAll(path); err != nil {
			return nil, err
		}
		if err := checkDir(path, false); err != nil {
			return nil, err
		}
	}
	if err := owner.claim(dir); err != nil {
		return nil, err
	}
	path = filepath.Join(path, name)
	use, err := lockFile(path, useSuffix)
	if err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, use, true)
	if err != nil {
		return nil, err
	}
	if err := makeCache(path); err != nil {
		unlock()
		return nil, err
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // at worst it is swept early
	unmark := markInUse(path)
	return &Cache{path, func() {
		unmark()
		unlock()
	}}, nil
}

func makeCache(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		if err := os.Remove(path); err != nil { // an app put a symlink there
			return err
		}
	}
	if err := os.Mkdir(path, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// LockForWriting waits until no other run is writing to the cache.
func (c *Cache) LockForWriting(ctx context.Context) (unlock func(), err error) {
	file, err := lockFile(c.Path, writeSuffix)
	if err != nil {
		return nil, err
	}
	return lock(ctx, file, false)
}

// RecordPath is a file in which the cache's writer may keep notes. It is removed with the cache.
func (c *Cache) RecordPath() string { return lockPath(c.Path, recordSuffix) }

// A cache's locks are files beside it, because apps may lock the directory itself.
const useSuffix, writeSuffix, recordSuffix = ".use", ".turn", ".record"

func lockPath(cache, suffix string) string {
	return filepath.Join(filepath.Dir(cache), "."+filepath.Base(cache)+suffix)
}

// lockFile returns the path of one of a cache's lock files, and makes it if it is missing.
func lockFile(cache, suffix string) (string, error) {
	f, err := os.OpenFile(lockPath(cache, suffix), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	return f.Name(), f.Close()
}

func (s *sweep) caches(base string) error {
	var errs []error
	var wantedDir string
	if s.all.path != "" {
		wantedDir = s.all.cacheDir(base)
	}
	for _, checkout := range subdirs(filepath.Join(base, cachesName)) {
		if !checkoutName().MatchString(filepath.Base(checkout)) || checkDir(checkout, false) != nil {
			continue
		}
		wanted, maxAge := checkout == wantedDir, unusedAge
		if hasLostItsCheckout(checkout) {
			maxAge = 0
		}
		for _, kind := range []CacheKind{Build, Snapshots, Toolchains, Passwords, Shared} {
			if kind == Shared && !wanted {
				continue
			}
			for _, cache := range subdirs(filepath.Join(checkout, string(kind))) {
				errs = append(errs, s.cache(base, cache, wanted, maxAge))
			}
		}
	}
	return errors.Join(errs...)
}

func (s *sweep) cache(base, path string, wanted bool, maxAge time.Duration) error {
	if info, err := os.Lstat(path); err != nil || !wanted && time.Since(info.ModTime()) < maxAge {
		return nil
	}
	// A cleaner of temporary files may have removed the lock file that a run holds.
	if markedInUse(path) || wanted && !fspath.Exists(lockPath(path, useSuffix)) && s.live {
		if wanted {
			s.InUse = append(s.InUse, path)
		}
		return nil
	}
	use, err := lockFile(path, useSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // another sweep was first
	} else if err != nil {
		return fmt.Errorf("sweep %s: %w", path, err)
	}
	unlock, err := s.tryLock(path, use, wanted)
	if unlock == nil {
		return err
	}
	// Remove the locked file last, because the lock excludes nobody once its file is gone.
	for _, next := range []string{lockPath(path, writeSuffix), lockPath(path, recordSuffix), path, use} {
		err = errors.Join(err, tree.Remove(next))
	}
	unlock()
	if err != nil {
		return fmt.Errorf("sweep %s: %w", path, err)
	}
	if kindDir := filepath.Dir(path); os.Remove(kindDir) == nil && removeIfUnused(filepath.Dir(kindDir)) {
		_ = os.Remove(filepath.Join(base, cachesName)) // fails unless it is empty
	}
	return s.removed(path, nil)
}

// subdirs lists the directories in dir, if the caller owns dir and it is not a symlink.
func subdirs(dir string) []string {
	if checkDir(dir, false) != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed is not swept
	var found []string
	for _, e := range entries {
		if e.IsDir() {
			found = append(found, filepath.Join(dir, e.Name()))
		}
	}
	return found
}

// Trim removes old caches of c's kind. It considers those other than c whose names have the prefix and for which counts
// reports true. Of these it spares the keep most recently used, and any that are in use. A cache that cannot be removed
// is left for a later sweep.
func (c *Cache) Trim(prefix string, keep int, counts func(path string) bool) {
	var others []string
	used := map[string]time.Time{}
	for _, path := range subdirs(filepath.Dir(c.Path)) {
		if path == c.Path || !strings.HasPrefix(filepath.Base(path), prefix) || !counts(path) {
			continue
		}
		if info, err := os.Lstat(path); err == nil {
			others, used[path] = append(others, path), info.ModTime()
		}
	}
	slices.SortFunc(others, func(a, b string) int { return used[b].Compare(used[a]) })
	for _, path := range others[min(keep, len(others)):] {
		// Only the removal of the last cache needs the base, and c stays.
		_ = new(sweep).cache("", path, true, 0)
	}
}

// A checkout is identified by its path and its origin, because containers that share a base may each have a different
// project at /src.
type checkout struct {
	path string
	// origin is a hash of fspath.Origin, or "" if that is unknown.
	origin string
}

// claimName is a file in a checkout's directory of caches. Its first line is that checkout's origin. The second
// is its path, except in the file of an older version.
const claimName = ".origin"

var checkoutName = lazy.Regexp(`^[0-9a-f]{16}$`)

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func findCheckout(path string) checkout {
	c := checkout{path: path}
	if path == "" {
		return c
	}
	if origin := fspath.Origin(path); origin != "" {
		c.origin = shortHash(origin)
	}
	return c
}

// cacheDir returns the directory for the checkout's caches. The first checkout of a path gets the one that is named
// after the path alone, where older versions keep theirs.
func (c checkout) cacheDir(base string) string {
	first := filepath.Join(base, cachesName, shortHash(c.path))
	own := filepath.Join(base, cachesName, shortHash(c.path+"\x00"+c.origin))
	if c.origin == "" {
		return first
	}
	if claim := readClaim(first).origin; claim == c.origin || claim == "" && !fspath.Exists(own) {
		return first
	}
	return own
}

// readClaim returns the checkout that has claimed dir, or the zero value.
func readClaim(dir string) checkout {
	data, _ := os.ReadFile(filepath.Join(dir, claimName)) // an older version made none
	origin, rest, _ := strings.Cut(string(data), "\n")
	path, _, _ := strings.Cut(rest, "\n")
	return checkout{path: path, origin: origin}
}

// hasLostItsCheckout reports whether the checkout that has claimed dir has been removed. One that is only out of sight,
// in another container or on a disk that is not mounted, has another origin than its path would have here.
func hasLostItsCheckout(dir string) bool {
	c := readClaim(dir)
	if _, err := os.Lstat(c.path); !filepath.IsAbs(c.path) || !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	above := fspath.Nearest(c.path)
	below := strings.TrimPrefix(c.path, strings.TrimSuffix(above, "/"))
	return shortHash(strings.TrimSuffix(fspath.Origin(above), "/")+below) == c.origin
}

// claim records that dir holds this checkout's caches. It returns fs.ErrNotExist if another checkout claimed dir first,
// so that the caller starts again.
func (c checkout) claim(dir string) error {
	if c.origin == "" {
		return nil
	}
	if readClaim(dir).origin == "" {
		f, err := os.OpenFile(filepath.Join(dir, claimName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		_, err = f.WriteString(c.origin + "\n" + c.path + "\n")
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	if readClaim(dir).origin != c.origin {
		return fs.ErrNotExist
	}
	return nil
}

// removeIfUnused removes a checkout's directory if no cache is left in it.
func removeIfUnused(dir string) bool {
	if !holdsOnly(dir, claimName) {
		return false
	}
	owner := readClaim(dir)
	_ = os.Remove(filepath.Join(dir, claimName)) // if it stays, so does the directory
	err := os.Remove(dir)
	if err != nil {
		_ = owner.claim(dir) // a run has just begun to use the directory
	}
	return err == nil
}
