package judge

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// WouldFail is the error that a use of a path gives without the guard, or 0 if it may work.
// It does not read access lists.
func WouldFail(path string, u Use) syscall.Errno {
	if path == "" {
		return 0
	}
	switch absent := missing(path); {
	case absent && (u == Write || u == Create || u == MakeDir || u == Replace) && !missing(filepath.Dir(path)):
		return 0
	case absent:
		return syscall.ENOENT
	case u == Create, u == MakeDir:
		return syscall.EEXIST
	}
	return 0
}

// CannotRun returns the error that starting a file gives without the guard, or 0.
func CannotRun(path string) syscall.Errno {
	if info, err := os.Stat(path); err != nil {
		return syscall.ENOENT
	} else if info.IsDir() {
		return syscall.EACCES
	}
	return 0
}

func executable(info fs.FileInfo) bool { return !info.IsDir() }

// A fileVersion identifies a file and its contents.
type fileVersion struct {
	path          string
	size, changed int64
}

func versionOf(path string) (fileVersion, bool) {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}, false
	}
	return fileVersion{path, info.Size(), info.ModTime().UnixNano()}, true
}
