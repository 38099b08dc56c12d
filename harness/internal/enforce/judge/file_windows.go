package judge

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// Use returns what the call does to the file, and whether it follows a symlink in the last element of the path.
func (o OpenFlags) Use() (use Use, follow bool) {
	const (
		reads  = windows.GENERIC_READ | windows.GENERIC_EXECUTE | windows.FILE_READ_DATA
		writes = windows.GENERIC_WRITE | windows.GENERIC_ALL | windows.FILE_APPEND_DATA | windows.FILE_WRITE_DATA
		alters = windows.FILE_WRITE_ATTRIBUTES | windows.FILE_WRITE_EA | windows.WRITE_DAC | windows.WRITE_OWNER
	)
	access, mode := o.Access, o.Disposition
	if o.Flags&windows.FILE_FLAG_DELETE_ON_CLOSE != 0 {
		access |= windows.DELETE
	}
	follow = o.Flags&windows.FILE_FLAG_OPEN_REPARSE_POINT == 0
	switch {
	case mode == windows.CREATE_NEW:
		return Create, false
	case mode == windows.CREATE_ALWAYS, mode == windows.OPEN_ALWAYS && access&(writes|windows.DELETE) != 0:
		return Write, follow
	case mode == windows.OPEN_ALWAYS:
		return ReadOrCreate, follow
	case mode == windows.TRUNCATE_EXISTING, access&writes != 0:
		return Rewrite, follow
	case access&windows.DELETE != 0:
		return Remove, false
	case access&alters != 0:
		return Alter, follow
	case access&reads != 0:
		return Read, follow
	}
	return Look, follow
}

// Truncates reports whether the call empties the file.
func (o OpenFlags) Truncates() bool {
	return o.Disposition == windows.CREATE_ALWAYS || o.Disposition == windows.TRUNCATE_EXISTING
}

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
