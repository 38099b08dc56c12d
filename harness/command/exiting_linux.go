package command

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

const (
	// PF_EXITING and PF_SIGNALED, among a thread's flags.
	endingFlags = 0x4 | 0x400
	// The kernel ends the threads of a dying process with a pending KILL.
	pendingKill = 1 << (syscall.SIGKILL - 1)
)

// allExiting reports whether nothing in the tree will run again.
func allExiting() bool {
	runs := func(pid int) bool { return !exiting(pid) }
	// The first walk can miss a daemon that is passed to this process meanwhile.
	for range 2 {
		if slices.ContainsFunc(descendants(), runs) {
			return false
		}
	}
	return true
}

// exiting reports whether a process is gone, or past running again. In doubt it is not.
func exiting(pid int) bool {
	if pending, _ := strconv.ParseUint(proc.Field(pid, "status", "ShdPnd"), 16, 64); pending&pendingKill != 0 {
		return true
	}
	threads, _ := proc.Numbers(proc.Path(pid, "task"))
	if len(threads) == 0 {
		return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return !slices.ContainsFunc(threads, func(tid int) bool { return !threadExiting(pid, tid) })
}

func threadExiting(pid, tid int) bool {
	const flagsField, pendingField = 6, 28 // counted from the state
	stat, err := os.ReadFile(proc.Path(pid, "task/"+strconv.Itoa(tid)+"/stat"))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= pendingField {
		return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH)
	}
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	pending, _ := strconv.ParseUint(fields[pendingField], 10, 64)
	return flags&endingFlags != 0 || pending&pendingKill != 0
}
