package root

import (
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// The temporary directory is private to its user on Windows, so owners need no check.
func defaultBase() (parent, name string) { return os.TempDir(), "scratchkit" }

func owner(fs.FileInfo) int { return -1 }

func ownedByCaller(fs.FileInfo) bool { return true }

func openToAll(fs.FileInfo) bool { return false }

func closedToOthers(fs.FileInfo) bool { return true }

// tryLock locks a file beside path: Windows cannot lock a directory.
func tryLock(path string, shared bool) (unlock func(), err error) {
	lock := flock.New(path + ".lock")
	try := lock.TryLock
	if shared {
		try = lock.TryRLock
	}
	if ok, err := try(); err != nil {
		return nil, err
	} else if !ok {
		return nil, errLocked
	}
	unlock = func() {
		_ = lock.Unlock()
		_ = os.Remove(lock.Path()) // fails while anyone else has it open
	}
	if _, err := os.Lstat(path); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
