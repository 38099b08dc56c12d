package root

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// traversable is a file mode that lets an app that runs as another account reach its root, but not list the other
// roots.
const traversable = 0o711

// Base names the directory that holds the roots. The empty string means SCRATCH_BASE, or else a default for each user.
type Base string

// Setting names what the user must change to get another base, for messages.
func (b Base) Setting() string {
	if b != "" {
		return "Base"
	}
	return "SCRATCH_BASE"
}

// Check refuses a value that cannot be a path. It does not look at any file.
func (b Base) Check() error {
	if strings.ContainsRune(string(b), 0) {
		return keyerr.At(errors.New("Base: a path cannot hold a zero byte"))
	}
	return nil
}

// Make checks the base, makes it if it is missing, and returns its path, free of symlinks. A base that cannot be used
// is a *keyerr.Error without a key.
func (b Base) Make() (string, error) { return b.find(true) }

// CheckExec returns an error if no program can run from path, which is where the base lies.
func (b Base) CheckExec(path string) error {
	if !fspath.NoExec(path) {
		return nil
	}
	const format = "the base %s is mounted noexec, so no program can run from it; set %s to a folder on another mount"
	return fmt.Errorf(format, path, b.Setting())
}

func (b Base) find(create bool) (string, error) {
	given := cmp.Or(string(b), os.Getenv("SCRATCH_BASE"))
	base, err := locate(given)
	if err == nil && create {
		err = makeAll(base)
	}
	if err == nil {
		err = checkDir(base, given != "")
		if !create && errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	switch {
	case err == nil:
		return base, nil
	case given == "":
		err = fmt.Errorf("the base for scratch roots: %w; remove it, or set SCRATCH_BASE to a folder of your own", err)
	default:
		err = fmt.Errorf("%s: %w; name a folder of your own outside the home, or unset it", b.Setting(), err)
	}
	return "", keyerr.At(err)
}

func locate(given string) (string, error) {
	if given == "" {
		// Any user can put a symlink under this name, so it is not followed.
		parent, name := defaultBase()
		return filepath.Join(fspath.Resolve(parent), name), nil
	}
	path := fspath.Tilde(given, fspath.Home())
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = fspath.Abs(dir, path)
	}
	route := fspath.Follow(path)
	if route.Loop {
		return "", fmt.Errorf("%s is a loop of links", given)
	}
	for _, link := range route.Via {
		if info, err := os.Lstat(link); err == nil && !ownedByCaller(info) && owner(info) != 0 {
			return "", fmt.Errorf("%s is a link that belongs to user %d", link, owner(info))
		}
	}
	parts := slices.DeleteFunc(fspath.HomeParts(), func(part fspath.HomePart) bool { return part.Shortcut })
	if home, inside := fspath.InsideHome(route, parts); inside && !Holds(route.Path) {
		return "", fmt.Errorf("%s is inside the real home, %s", filepath.Clean(path), home)
	}
	return route.Path, nil
}

// Holds reports whether path lies in a root. A root never counts as part of the real home.
func Holds(path string) bool {
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		if rootName().MatchString(filepath.Base(path)) {
			if _, err := readMarker(path); err == nil {
				return true
			}
		}
	}
	return false
}

// makeAll is like os.MkdirAll, but gives each new directory the mode traversable, whatever the umask is.
func makeAll(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := makeAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, traversable); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(path, traversable)
}

// checkDir makes sure that no other user can replace what is in a directory. If public is set, it also accepts a sticky
// directory that root owns, such as /tmp.
func checkDir(path string, public bool) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	sticky := info.Mode()&fs.ModeSticky != 0
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("%s is a link", path)
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", path)
	case !ownedByCaller(info) && (!public || !sticky || owner(info) != 0):
		return fmt.Errorf("%s belongs to user %d", path, owner(info))
	case openToAll(info) && !sticky:
		return fmt.Errorf("%s can be changed by every user", path)
	}
	return nil
}

// CheckPrivate fails if a symlink has taken the place of a root or of its private directory. An app can put one there,
// so call it before any use of a path in that directory, once the app has run.
func CheckPrivate(root string) error {
	if err := CheckNoLink(root); err != nil {
		return err
	}
	return CheckNoLink(filepath.Join(root, Private))
}

// CheckNoLink fails if a directory that the harness made is now a symlink. A missing directory is not an error.
func CheckNoLink(dir string) error {
	// A junction on Windows is irregular.
	if info, err := os.Lstat(dir); err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
		return fmt.Errorf("%s has been replaced with a link, which is not followed; make the app leave it alone", dir)
	}
	return nil
}
