package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/tree"
)

// Used is a path that a command used while an image was made, and what was there. It may have been missing.
type Used struct {
	Path string
	// Opened is false if the command only looked at it. A file's size and time then stand for its content, as they
	// do for make, and for Python when it has bytecode.
	Opened bool
	State  string
	// Stamp is zero unless it shows any later change.
	Stamp [5]int64
	// By names the apps whose commands used it. It is empty in an image of an older release.
	By []string
}

// ReadUsed describes what is at a path now. It also reports whether its content has changed since a moment.
func ReadUsed(path string, opened bool, since time.Time) (u Used, changed bool) {
	u = Used{Path: path, Opened: opened}
	u.refresh()
	info, err := os.Lstat(path)
	if err != nil || !hasContent(info, opened) {
		return u, false
	}
	return u, changedSince(info, since)
}

// MayHaveVanished reports whether a path is missing, and a name has come or gone since a moment in the directory that
// would hold it. A command may then have read a file that is no longer there.
func MayHaveVanished(path string, since time.Time) bool {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil {
			return dir != path && changedSince(info, since)
		}
	}
	return false
}

func changedSince(info fs.FileInfo, moment time.Time) bool {
	at := time.Unix(0, stampOf(info).changed)
	return at.After(moment) && !at.After(time.Now())
}

func hasContent(info fs.FileInfo, opened bool) bool {
	return info.Mode().Type() == fs.ModeSymlink || info.Mode().IsRegular() || opened && info.IsDir()
}

// refresh brings State up to date. For an unchanged path that costs one lstat.
func (u *Used) refresh() {
	began := time.Now()
	info, err := os.Lstat(u.Path)
	if err != nil {
		u.State, u.Stamp = "missing", [5]int64{}
		return
	}
	stamp := stampOf(info)
	if u.Stamp[0] != 0 && u.Stamp == stamp.numbers() {
		return
	}
	u.State, u.Stamp = info.Mode().Type().String(), [5]int64{}
	if tickIsOver(stamp.changed, began) {
		u.Stamp = stamp.numbers()
	}
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := os.Readlink(u.Path) // it has just been removed, which gives another state too
		u.State += target
	case u.Opened && info.IsDir():
		u.State += hashNames(u.Path)
	case u.Opened && info.Mode().IsRegular():
		sum := fspath.Digest(u.Path)
		if sum == "" {
			sum = fmt.Sprint(stamp.numbers()) // a program may be executable but not readable
		}
		u.State = info.Mode().String() + sum
	case info.Mode().IsRegular():
		u.State = fmt.Sprint(info.Mode(), stamp.size, stamp.modified)
	}
}

func hashNames(dir string) string {
	entries, _ := os.ReadDir(dir) // what cannot be listed is empty to the command too
	sum := sha256.New()
	for _, entry := range entries {
		fmt.Fprintf(sum, "%q\n", entry.Name())
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// areUnchanged reports whether every path is as it was.
func areUnchanged(used []Used) bool { return FindChanged(used) == "" }

// FindChanged returns one of the paths that are not as they were, or "".
func FindChanged(used []Used) (path string) {
	err := tree.Each(len(used), func(i int) error {
		now := used[i]
		now.refresh()
		if now.State != used[i].State {
			return &fs.PathError{Op: "compare", Path: now.Path, Err: errors.New("changed")}
		}
		used[i] = now // so a file that only has a new time is read once
		return nil
	})
	if changed, ok := errors.AsType[*fs.PathError](err); ok {
		return changed.Path
	}
	return ""
}
