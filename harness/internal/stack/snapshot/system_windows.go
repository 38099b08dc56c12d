package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

const canMakeSockets = false

// stampOf is unknown, because a FileInfo has neither an inode nor a change time here.
func stampOf(fs.FileInfo) stamp { return stamp{} }

func ownerOf(fs.FileInfo) (uid, gid int) { return 0, 0 }

// linkCount is unknown, so a file is always replaced, and hard links become copies.
func linkCount(fs.FileInfo) int { return 0 }

func openFile(path string, flags int) (*os.File, error) { return os.OpenFile(path, flags, 0o600) }

func holdForks() (release func()) { return func() {} }

func hardLink(first, path string) error { return os.Link(first, path) }

func makeSpecial(string, fs.FileMode) error { return errors.ErrUnsupported }

func setModified(path string, e *entry) error {
	if e.Mode.Type() == fs.ModeSymlink {
		return nil // Chtimes would follow it
	}
	return os.Chtimes(path, time.Time{}, time.Unix(0, e.Modified))
}

func tryMappedWrite(string) bool { return false }

// IsDiskFull reports whether an error comes from a lack of space.
func IsDiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}
