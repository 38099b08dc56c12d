package judge

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// These flags of open exist only on Linux. O_TMPFILE is a bit of its own together with O_DIRECTORY.
const (
	pathOnlyFlag = unix.O_PATH
	namelessFlag = unix.O_TMPFILE &^ unix.O_DIRECTORY
)

// Deleted is the suffix of the target of a symlink in /proc once that file has been removed.
const Deleted = " (deleted)"

// Walk follows an absolute path as the kernel will for a thread.
func Walk(tid int, path string, follow bool) fspath.Route {
	// Most paths hold no symlink, which the kernel can confirm in one call. With O_DIRECTORY that call fails for a file
	// after the whole path has been walked, which saves a close.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err == nil {
		unix.Close(fd)
	}
	if err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return fspath.Route{Path: filepath.Clean(path)}
	}
	route := fspath.Walk(path, follow, func(link string) (string, error) { return readlink(tid, link) })
	// The kernel fails a loop of symlinks. Judge it by one of the caller's own symlinks, not by /proc/self on the way.
	for i := len(route.Via) - 1; route.Loop && i >= 0 && fspath.Within(route.Path, "/proc"); i-- {
		route.Path = route.Via[i]
	}
	return route
}

// readlink reads the symlinks of /proc in the caller's terms.
func readlink(tid int, path string) (string, error) {
	switch path {
	case "/proc/self":
		return strconv.Itoa(proc.Leader(tid)), nil
	case "/proc/thread-self":
		return strconv.Itoa(proc.Leader(tid)) + "/task/" + strconv.Itoa(tid), nil
	}
	target, err := os.Readlink(path)
	if err == nil && ProcOwner(path) != 0 && (!filepath.IsAbs(target) || strings.HasSuffix(target, Deleted)) {
		return "", unix.EINVAL // it leads to something that has no name
	}
	return target, err
}

// ProcOwner is the process in whose /proc directory a path lies, or 0.
func ProcOwner(path string) int {
	rest, ok := strings.CutPrefix(path, "/proc/")
	if !ok {
		return 0
	}
	first, _, _ := strings.Cut(rest, "/")
	pid, _ := strconv.Atoi(first)
	return pid
}

// InClosedDescriptor reports whether a walked path starts at a descriptor that a thread does not have. Programs use
// /proc/self/fd to shorten the long path of a socket.
func InClosedDescriptor(tid int, path string) bool {
	return ofProcess(path) && strings.HasPrefix(path, proc.Path(proc.Leader(tid), "fd/")) && !fspath.Exists(path)
}

func ofProcess(path string) bool { return ProcOwner(path) != 0 }

func ofTreeProcess(path string) bool { return ofProcess(path) && InTree(ProcOwner(path)) }

// takesNoFiles returns the error for creating a file in /proc or /sys. Even root cannot do that, so tests use those
// directories to provoke an error.
func takesNoFiles(dir string) unix.Errno {
	var fs unix.Statfs_t
	switch err := unix.Statfs(dir, &fs); {
	case err == nil && fs.Type == unix.PROC_SUPER_MAGIC:
		return unix.ENOENT
	case err == nil && fs.Type == unix.SYSFS_MAGIC:
		return unix.EACCES
	}
	return 0
}

// birthOf is when a file was created, or zero if the file system does not say.
func birthOf(path string) time.Time {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
	if err != nil || st.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}
