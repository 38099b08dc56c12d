package landlock

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// stableFileSystems keep one inode in memory for a file for as long as a rule refers to it. Network file systems and
// a virtual machine's shared folders, such as 9p and those of Docker Desktop, may make a new one for each look-up.
var stableFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.BCACHEFS_SUPER_MAGIC, 0x2fc12fc1, // ZFS
	unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.PROC_SUPER_MAGIC, unix.DEVPTS_SUPER_MAGIC,
}

// anchor returns path if a rule on it is sure to hold, and else the nearest such directory above it.
// A rule is tied to an inode, and covers the file systems that are mounted below it.
func anchor(path string) string {
	for ; path != "/" && fspath.Exists(path); path = filepath.Dir(path) {
		var fs unix.Statfs_t
		if unix.Statfs(path, &fs) == nil && slices.Contains(stableFileSystems, uint32(fs.Type)) {
			break
		}
	}
	return path
}
