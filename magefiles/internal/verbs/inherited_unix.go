//go:build unix

package verbs

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// closeInheritedFiles closes the descriptors that the user's shell left open, such as a lock, or a pipe whose reader
// waits for its end. Unlike those that Go opens, they are not marked close-on-exec.
func closeInheritedFiles() {
	entries, _ := os.ReadDir("/dev/fd") // without the list they stay open
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
}
