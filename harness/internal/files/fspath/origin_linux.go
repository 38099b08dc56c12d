package fspath

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Origin names the file system that holds dir, and dir's place in it. It tells apart directories that containers
// mount at one path, and stays the same when dir is deleted and made again. It is "" if it cannot be found.
func Origin(dir string) string {
	table := readMounts()
	i := table.holder(dir)
	var stat unix.Statfs_t
	if i < 0 || unix.Statfs(dir, &stat) != nil {
		return ""
	}
	m := table[i]
	var fileSystem string
	switch {
	case stat.Type == unix.OVERLAYFS_SUPER_MAGIC:
		fileSystem = m.options // they name its layers; before Linux 6.6 its id is that of the disk below
	case stat.Fsid != unix.Fsid{}:
		fileSystem = fmt.Sprintf("%x", stat.Fsid.Val) // unlike a device number, it usually outlasts a restart
	default:
		fileSystem = m.fileSystem
	}
	return fileSystem + " " + replacePrefix(dir, m.point, m.top)
}

// NoExec reports whether dir lies on a file system that is mounted so that no program can run from it.
func NoExec(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Flags&unix.ST_NOEXEC != 0
}
