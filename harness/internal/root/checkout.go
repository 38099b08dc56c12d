package root

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

// A checkout is known by more than its path, because containers that share a base may each have a project at /src.
type checkout struct {
	path string
	// origin is a hash of fspath.Origin, or "" if that is unknown.
	origin string
}

// claimName is a link, in a checkout's directory of caches, whose target is that checkout's origin.
// Unlike a file, a link is made together with its text.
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
	claim, err := os.Readlink(filepath.Join(first, claimName))
	if claim == c.origin || err != nil && !fspath.Exists(own) {
		return first
	}
	return own
}

// claim returns fs.ErrNotExist if another checkout was quicker, so that the caller starts again.
func (c checkout) claim(dir string) error {
	if c.origin == "" {
		return nil
	}
	link := filepath.Join(dir, claimName)
	// On a file system without links, the path alone decides.
	if errors.Is(os.Symlink(c.origin, link), fs.ErrExist) {
		if claim, err := os.Readlink(link); err == nil && claim != c.origin {
			return fs.ErrNotExist
		}
	}
	return nil
}

// removeIfUnused removes a checkout's directory if no cache is left in it.
func removeIfUnused(dir string) bool {
	if !holdsOnly(dir, claimName) {
		return false
	}
	link := filepath.Join(dir, claimName)
	claim, _ := os.Readlink(link)
	_ = os.Remove(link) // an older version made none
	err := os.Remove(dir)
	if err != nil && claim != "" {
		_ = os.Symlink(claim, link) // a run has just begun to use the directory
	}
	return err == nil
}
