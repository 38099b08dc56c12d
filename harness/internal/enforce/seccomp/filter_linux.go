package seccomp

import (
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// A callGroup is a set of bits, one for each group of calls that only some policies need to see.
type callGroup uint8

// Calls outside these groups are always trapped.
const (
	trapExec callGroup = 1 << iota
	trapSocketNames
	// trapHandlers depends on the kernel, not on the policy.
	trapHandlers
)

const (
	// lastKnownCall is the newest call that the table was checked against. Newer ones fail with ENOSYS.
	lastKnownCall = 471
	// foreignBit marks the calls of the x32 interface.
	foreignBit = 0x40000000
)

// groupsFor says which optional calls a policy needs to see.
func groupsFor(p *decision.Policy) callGroup {
	switch {
	case p.Test && (p.Lease || len(p.LeasedTests) > 0 || p.EnforcesStandard()):
		return trapExec | trapSocketNames
	case p.Test:
		return trapExec
	}
	return 0
}

// onlyRecordedFor says which calls are trapped only because a policy watches files. They are not judged, so that a
// program gets the same answers whether it is watched or not.
func onlyRecordedFor(p *decision.Policy) callGroup {
	if len(p.Watch) == 0 {
		return 0
	}
	return trapExec &^ groupsFor(p)
}

var (
	allow  = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	notify = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
)

func fail(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// ifLow runs then if the low half of an argument has a value.
func ifLow(arg, value uint32, then bpf.Instruction) []bpf.Instruction {
	return []bpf.Instruction{load(16 + 8*arg), bpf.JumpIf{Val: value, SkipFalse: 1}, then}
}

// trapIf traps a call only if the low half of an argument has one of the values.
func trapIf(arg uint32, values ...uint32) (code []bpf.Instruction) {
	for _, value := range values {
		code = append(code, ifLow(arg, value, notify)...)
	}
	return append(code, allow)
}

// allowIf lets a call through if a whole argument has a value.
func allowIf(arg uint32, value uint64) []bpf.Instruction {
	return []bpf.Instruction{
		load(16 + 8*arg), bpf.JumpIf{Val: uint32(value), SkipFalse: 3},
		load(20 + 8*arg), bpf.JumpIf{Val: uint32(value >> 32), SkipFalse: 1}, allow, notify,
	}
}

// filterFor returns the seccomp program that sends the given groups of calls to the monitor.
func filterFor(traps callGroup) []bpf.Instruction {
	special := map[int][]bpf.Instruction{
		unix.SYS_KILL:   append(ifLow(1, backend.NestedSignal, fail(backend.NestedAnswer)), notify),
		unix.SYS_TGKILL: tgkillFilter(traps),
		// The filter cannot see the operations of io_uring. Runtimes that try it do without after ENOSYS.
		unix.SYS_IO_URING_SETUP:    {fail(unix.ENOSYS)},
		unix.SYS_IO_URING_ENTER:    {fail(unix.ENOSYS)},
		unix.SYS_IO_URING_REGISTER: {fail(unix.ENOSYS)},
	}
	for nr, h := range handlers() {
		if special[nr] == nil && h.group&^traps == 0 {
			special[nr] = h.filter
			if h.filter == nil {
				special[nr] = []bpf.Instruction{notify}
			}
		}
	}
	code := []bpf.Instruction{
		load(4), bpf.JumpIf{Val: auditArch, SkipTrue: 1}, notify,
		load(0), bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: lastKnownCall, SkipFalse: 4},
		bpf.JumpIf{Cond: bpf.JumpLessThan, Val: foreignBit, SkipTrue: 2},
		bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: 2 * foreignBit, SkipTrue: 1}, notify,
		fail(unix.ENOSYS),
	}
	return append(code, search(slices.Sorted(maps.Keys(special)), special)...)
}

// search finds a call's block by binary search. That keeps installing the filter quick, because the kernel then
// runs it once for every call number.
func search(numbers []int, blocks map[int][]bpf.Instruction) (code []bpf.Instruction) {
	if len(numbers) > 4 {
		half := len(numbers) / 2
		low := search(numbers[:half], blocks)
		code = append(code, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: uint32(numbers[half]), SkipTrue: 1})
		code = append(code, bpf.Jump{Skip: uint32(len(low))})
		return slices.Concat(code, low, search(numbers[half:], blocks))
	}
	for _, nr := range numbers {
		code = append(code, bpf.JumpIf{Val: uint32(nr), SkipFalse: uint8(len(blocks[nr]))})
		code = append(code, blocks[nr]...)
	}
	return append(code, allow)
}

// restartBeforeReceive is SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV, from Linux 7.4. With it, a signal never makes a
// trapped call fail.
const restartBeforeReceive = 1 << 6

// takesFlag reports whether the kernel knows a flag. It checks the flags before it reads the filter.
func takesFlag(flag uintptr) bool {
	flag |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flag, 0)
	return errno == unix.EFAULT
}

// install applies a filter to this thread, which must have no_new_privs, and to all processes that it starts.
func install(filter []bpf.Instruction, moreFlags uintptr) (listener, error) {
	raw, err := bpf.Assemble(filter)
	if err != nil {
		return -1, fmt.Errorf("assemble the filter: %w", err)
	}
	prog := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	var errno unix.Errno
	// Without WAIT_KILLABLE_RECV, which Linux 5.19 added, a signal makes a call that is being judged start again.
	for _, flags := range []uintptr{unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0} {
		// Without SPEC_ALLOW, older kernels slow the whole program down.
		flags |= moreFlags | unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
		var fd uintptr
		fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
			uintptr(unsafe.Pointer(&prog)))
		if errno == 0 {
			return listener(fd), nil
		}
		if errno != unix.EINVAL {
			break
		}
	}
	return -1, fmt.Errorf("seccomp user notification: %w", errno)
}
