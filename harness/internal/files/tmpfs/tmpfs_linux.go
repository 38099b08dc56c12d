package tmpfs

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Base is this user's directory for the roots in memory. Its path is shorter than that of the base on disk, so every
// socket path that fits there fits here. /run/user would not do: it is small, and closed to a service's own account.
func Base() string { return base() }

var base = sync.OnceValue(func() string { return fspath.Resolve("/dev/shm") + "/sk-" + strconv.Itoa(os.Geteuid()) })

// Is reports whether a directory is on a tmpfs.
func Is(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.TMPFS_MAGIC
}

// Measure fails unless dir is on a tmpfs that can do what tests expect of a disk.
func Measure(dir string) (Space, error) {
	if !Is(dir) {
		return Space{}, fmt.Errorf("%s is not a tmpfs", dir)
	}
	if fspath.NoExec(dir) {
		return Space{}, fmt.Errorf("%s is mounted noexec", dir)
	}
	// tmpfs gained these attributes and O_DIRECT in the same release.
	if _, err := unix.Getxattr(dir, "user.scratchkit", nil); errors.Is(err, unix.EOPNOTSUPP) {
		return Space{}, fmt.Errorf("%s lacks the extended attributes of users, as before Linux 6.6", dir)
	}
	free, inInodes := freeBytes(dir)
	return Space{Room: min(free, inInodes, usableMemory(os.DirFS("/"))/2), dir: dir, free: free}, nil
}

// RoomNow returns how much of Room is left.
func (s Space) RoomNow() int64 {
	free, inInodes := freeBytes(s.dir)
	return min(s.Room-(s.free-free), inInodes)
}

// freeBytes also counts one block for each free inode, since a tmpfs can run out of either.
func freeBytes(dir string) (inBlocks, inInodes int64) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0, 0
	}
	if stat.Files == 0 { // there is no limit
		stat.Ffree = stat.Bavail
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), int64(stat.Ffree * uint64(stat.Bsize))
}

// usableMemory returns the machine's available memory, or the lowest limit of this process's control groups.
func usableMemory(system fs.FS) int64 {
	info, _ := fs.ReadFile(system, "proc/meminfo") // without it, no memory counts as available
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	var kibibytes int64
	_, _ = fmt.Sscan(rest, &kibibytes)
	least := kibibytes << 10

	groups, _ := fs.ReadFile(system, "proc/self/cgroup") // a kernel may have none
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if controllers == "" {
			least = min(least, lowestLimit(system, "sys/fs/cgroup", group, "memory.max", "memory.high"))
		} else if slices.Contains(strings.Split(controllers, ","), "memory") {
			least = min(least, lowestLimit(system, "sys/fs/cgroup/memory", group, "memory.limit_in_bytes"))
		}
	}
	return least
}

// lowestLimit reads the files of a group and of each group above it. A container often has its own group mounted at the
// top, so that only the last of these directories exists.
func lowestLimit(system fs.FS, mount, group string, files ...string) int64 {
	least := int64(math.MaxInt64)
	for group = path.Join("/", group); ; group = path.Dir(group) {
		for _, file := range files {
			text, _ := fs.ReadFile(system, path.Join(mount, group, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil { // or it is "max"
				least = min(least, limit)
			}
		}
		if group == "/" {
			return least
		}
	}
}
