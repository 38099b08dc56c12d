//go:build unix

package judge

import (
	"cmp"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Use returns what the call does to the file, and whether it follows a symlink in the last element of the path.
func (o OpenFlags) Use() (use Use, follow bool) {
	flags := o.Flags
	follow = flags&unix.O_NOFOLLOW == 0
	switch {
	case flags&pathOnlyFlag != 0:
		return Look, follow
	case flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
		return Create, false
	case flags&(unix.O_CREAT|unix.O_ACCMODE|unix.O_TRUNC) == unix.O_CREAT:
		return ReadOrCreate, follow
	case flags&unix.O_CREAT != 0:
		return Write, follow
	case flags&namelessFlag != 0:
		return Nameless, follow
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		return Rewrite, follow
	}
	return Read, follow
}

// Truncates reports whether the call empties the file.
func (o OpenFlags) Truncates() bool { return o.Flags&unix.O_TRUNC != 0 }

// WouldFail is the error that a use of a path gives without the guard, or 0 if it may work.
func WouldFail(path string, u Use) unix.Errno {
	if path == "" {
		return 0
	}
	var st unix.Stat_t
	missing := ErrnoOf(unix.Lstat(path, &st))
	inParent := func() unix.Errno { return ErrnoOf(unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK)) }
	switch {
	case missing == unix.ENOENT && (u == Write || u == Create || u == MakeDir || u == Replace):
		return cmp.Or(takesNoFiles(filepath.Dir(path)), inParent())
	case missing != 0:
		return missing
	case u == Create, u == MakeDir:
		return unix.EEXIST
	case u == Remove, u == Replace:
		return inParent()
	case u == Nameless:
		return ErrnoOf(unix.Access(path, unix.W_OK))
	case u == Read:
		return ErrnoOf(unix.Access(path, unix.R_OK))
	case (u == Write || u == Rewrite) && st.Mode&unix.S_IFMT == unix.S_IFDIR:
		return unix.EISDIR
	case u == Write, u == Rewrite:
		return ErrnoOf(unix.Access(path, unix.W_OK))
	case (u == Alter || u == Share) && int(st.Uid) != unix.Geteuid() && unix.Geteuid() != 0 &&
		unix.Access(path, unix.W_OK) != nil:
		return unix.EPERM
	}
	return 0
}

// CannotRun returns the error that starting a file gives without the guard, or 0.
func CannotRun(path string) unix.Errno {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return ErrnoOf(err)
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return unix.EACCES
	}
	return ErrnoOf(unix.Access(path, unix.X_OK))
}

func executable(info fs.FileInfo) bool { return !info.IsDir() && info.Mode()&0o111 != 0 }

// A fileVersion identifies a file and its contents: any change gives another value.
type fileVersion struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

func versionOf(path string) (fileVersion, bool) {
	var st unix.Stat_t
	err := unix.Stat(path, &st)
	return fileVersion{uint64(st.Dev), st.Ino, st.Size, st.Ctim}, err == nil //nolint:unconvert // Dev's type varies
}
