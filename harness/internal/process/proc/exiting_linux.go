package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
)

const (
	// exitingFlags are PF_EXITING and PF_SIGNALED, among a thread's flags.
	exitingFlags = 0x4 | 0x400
	// pendingKill is SIGKILL in a set of signals. The kernel sends it to every thread of a process that exits.
	pendingKill = 1 << (syscall.SIGKILL - 1)
)

// Exiting reports whether a process is gone, or will never run its own code again. In doubt it reports false.
func Exiting(pid int) bool {
	if pending, _ := strconv.ParseUint(Field(pid, "status", "ShdPnd"), 16, 64); pending&pendingKill != 0 {
		return true
	}
	threads, _ := Numbers(Path(pid, "task"))
	if len(threads) == 0 {
		return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return !slices.ContainsFunc(threads, func(tid int) bool { return !threadExiting(pid, tid) })
}

func threadExiting(pid, tid int) bool {
	_, fields, err := readStat(Path(pid, "task/"+strconv.Itoa(tid)+"/stat"))
	if err != nil {
		return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH)
	}
	flags, _ := strconv.ParseUint(fields[statFlags], 10, 64)
	pending, _ := strconv.ParseUint(fields[statPending], 10, 64)
	return flags&exitingFlags != 0 || pending&pendingKill != 0
}
