package root

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

// A checkout is known by more than its path, because containers that share a base may each have a project at /src.
type checkout struct {
	path string
	// origin is a hash of fspath.Origin, or "" if that is unknown.
	origin string
}

// claimName is a file in a checkout's directory of caches. Its first line is that checkout's origin.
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
	if claim := readClaim(first); claim == c.origin || claim == "" && !fspath.Exists(own) {
		return first
	}
	return own
}

func readClaim(dir string) string {
	data, _ := os.ReadFile(filepath.Join(dir, claimName)) // an older version made none
	first, _, _ := strings.Cut(string(data), "\n")
	return first
}

// claim returns fs.ErrNotExist if another checkout was quicker, so that the caller starts again.
func (c checkout) claim(dir string) error {
	if c.origin == "" {
		return nil
	}
	if readClaim(dir) == "" {
		f, err := os.OpenFile(filepath.Join(dir, claimName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		_, err = f.WriteString(c.origin + "\n")
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	if readClaim(dir) != c.origin {
		return fs.ErrNotExist
	}
	return nil
}

// removeIfUnused removes a checkout's directory if no cache is left in it.
func removeIfUnused(dir string) bool {
	if !holdsOnly(dir, claimName) {
		return false
	}
	owner := checkout{origin: readClaim(dir)}
	_ = os.Remove(filepath.Join(dir, claimName)) // if it stays, so does the directory
	err := os.Remove(dir)
	if err != nil {
		_ = owner.claim(dir) // a run has just begun to use the directory
	}
	return err == nil
}
