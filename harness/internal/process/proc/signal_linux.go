package proc

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Catches reports whether a process has a handler for a signal.
func Catches(pid, signal int) bool {
	caught, _ := strconv.ParseUint(Field(pid, "status", "SigCgt"), 16, 64)
	return caught&(1<<(signal-1)) != 0
}

// StackPointer returns that of a thread which sleeps in a system call, and else 0.
func StackPointer(tid int) (sp uint64, running bool) {
	fd, err := unix.Open(Path(tid, "syscall"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	var line [256]byte
	n, _ := unix.Read(fd, line[:])
	fields := strings.Fields(string(line[:max(n, 0)]))
	if len(fields) < 3 {
		return 0, len(fields) == 1
	}
	sp, _ = strconv.ParseUint(fields[len(fields)-2], 0, 64)
	return sp, false
}
