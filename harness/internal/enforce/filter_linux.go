package enforce

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Traps says which optional groups of calls the monitor must see.
type Traps uint8

// The groups. Calls outside them are always trapped.
const (
	trapLooks Traps = 1 << iota
	trapExec
	trapSocketNames
)

const (
	// lastKnownCall is the newest call that the table was checked against.
	lastKnownCall = 471
	foreignBit    = 0x40000000 // x32

	// No kernel has this signal, so only our filter gives this answer to it.
	helloSignal = 0x5c5c
	helloAnswer = unix.EOWNERDEAD
)

// Nested reports whether this process already runs under the guard.
func Nested() bool { return errors.Is(unix.Kill(unix.Getpid(), helloSignal), helloAnswer) }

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

// allowIf lets a call through if a whole argument has a value.
func allowIf(arg uint32, value uint64) []bpf.Instruction {
	return []bpf.Instruction{
		load(16 + 8*arg), bpf.JumpIf{Val: uint32(value), SkipFalse: 3},
		load(20 + 8*arg), bpf.JumpIf{Val: uint32(value >> 32), SkipFalse: 1}, allow, notify,
	}
}

func program(traps Traps, cookie uint64) []bpf.Instruction {
	const setFlags, setAttributes = unix.FS_IOC_SETFLAGS, 0x401c5820 // chattr's two ioctls
	special := map[int][]bpf.Instruction{
		unix.SYS_SENDTO:  allowIf(4, 0),
		unix.SYS_SENDMSG: allowIf(3, cookie),
		unix.SYS_KILL:    append(ifLow(1, helloSignal, fail(helloAnswer)), notify),
		unix.SYS_TGKILL:  append(ifLow(2, uint32(unix.SIGURG), allow), notify), // Go's preemption
		unix.SYS_IOCTL:   slices.Concat(ifLow(1, setFlags, notify), ifLow(1, setAttributes, notify), []bpf.Instruction{allow}),
		// Its operations never pass the filter. Runtimes try it unasked and fall back on ENOSYS.
		unix.SYS_IO_URING_SETUP:    {fail(unix.ENOSYS)},
		unix.SYS_IO_URING_ENTER:    {fail(unix.ENOSYS)},
		unix.SYS_IO_URING_REGISTER: {fail(unix.ENOSYS)},
	}
	for nr, h := range handlers() {
		if special[nr] == nil && h.group&^traps == 0 {
			special[nr] = []bpf.Instruction{notify}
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

// search picks a call's block by halving: the kernel runs the program once for
// every call number when it is installed.
func search(numbers []int, blocks map[int][]bpf.Instruction) (code []bpf.Instruction) {
	if len(numbers) > 4 {
		half := len(numbers) / 2
		low := search(numbers[:half], blocks)
		code = append(code, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: uint32(numbers[half]), SkipTrue: 1}, bpf.Jump{Skip: uint32(len(low))})
		return slices.Concat(code, low, search(numbers[half:], blocks))
	}
	for _, nr := range numbers {
		code = append(code, bpf.JumpIf{Val: uint32(nr), SkipFalse: uint8(len(blocks[nr]))})
		code = append(code, blocks[nr]...)
	}
	return append(code, allow)
}

// Filter traps the calls of this thread and of all that it becomes or starts,
// and sends the listener over a socket. The thread must have no_new_privs.
func Filter(traps Traps, socket int) error {
	if auditArch == 0 {
		return fmt.Errorf("the guard does not know the system calls of %s", runtime.GOARCH)
	}
	// Nobody can answer the very call that hands over the listener, so it
	// passes by a number in a spare register, which is lost with the exec.
	cookie := rand.Uint64()
	raw, err := bpf.Assemble(program(traps, cookie))
	if err != nil {
		return fmt.Errorf("assemble the filter: %w", err)
	}
	prog := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	install := func(flags uintptr) (uintptr, unix.Errno) {
		// Without SPEC_ALLOW, older kernels slow the whole program down.
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog)))
		return fd, errno
	}
	// Without this flag, from Linux 5.19, every signal repeats a notification.
	listener, errno := install(unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL {
		listener, errno = install(0)
	}
	switch errno {
	case 0:
	case unix.EBUSY:
		return errors.New("another seccomp listener already watches this process")
	default:
		return fmt.Errorf("seccomp user notification: %w", errno)
	}

	rights, data := unix.UnixRights(int(listener)), []byte{0}
	iov := unix.Iovec{Base: &data[0]}
	iov.SetLen(1)
	msg := unix.Msghdr{Iov: &iov, Iovlen: 1, Control: &rights[0]}
	msg.SetControllen(len(rights))
	_, _, errno = unix.Syscall6(unix.SYS_SENDMSG, uintptr(socket), uintptr(unsafe.Pointer(&msg)), 0, uintptr(cookie), 0, 0)
	unix.Close(int(listener))
	if errno != 0 {
		return fmt.Errorf("hand over the listener: %w", errno)
	}
	return nil
}
