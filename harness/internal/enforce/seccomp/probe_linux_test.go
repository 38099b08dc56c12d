//go:build amd64 || arm64

package seccomp

import (
	"errors"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
)

// refuse makes a call fail on this thread: always, or given an argument's index and a value, only with that value.
func refuse(nr int, errno unix.Errno, argument ...uint32) error {
	then := []bpf.Instruction{fail(errno)}
	if len(argument) > 0 {
		then = ifLow(argument[0], argument[1], fail(errno))
	}
	filter := append([]bpf.Instruction{load(0), bpf.JumpIf{Val: uint32(nr), SkipFalse: uint8(len(then))}}, then...)
	raw, err := bpf.Assemble(append(filter, allow))
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	if err := backend.ForbidNewPrivileges(); err != nil {
		return err
	}
	_, _, failed := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if failed != 0 {
		return failed
	}
	return nil
}

func TestOnlyAMissingMechanismIsAReasonForALowerLevel(t *testing.T) {
	if backend.Nested() { // as under test:safe, also in CI
		t.Skip("a process can have only one seccomp listener")
	}
	readSelf := func() error { return tryReadingChild(self) }
	for _, c := range []struct {
		nr    int
		errno unix.Errno
		try   func() error
		cause string // empty for a failure that must stop the run
	}{
		{unix.SYS_SECCOMP, unix.EINVAL, tryNotification, "needs Linux 5.5"},
		{unix.SYS_SECCOMP, unix.EPERM, tryNotification, "allow seccomp in the profile"},
		{unix.SYS_SECCOMP, unix.EBUSY, tryNotification, "another seccomp listener"},
		{unix.SYS_SECCOMP, unix.EMFILE, tryNotification, ""},
		{unix.SYS_SECCOMP, unix.ENOMEM, tryNotification, ""},
		{unix.SYS_OPENAT, unix.EMFILE, readSelf, ""},
		{unix.SYS_OPENAT, unix.ENOENT, readSelf, "/proc is missing"},
	} {
		onOwnThread(func() {
			assert.NoError(t, refuse(c.nr, c.errno))
			err := c.try()
			assert.ErrorContains(t, err, c.cause)
			assert.Equal(t, c.cause != "", errors.As(err, new(*backend.Unavailable)), "%v", err)
		})
	}
}

func TestTheFilterFlagOfANewKernelReplacesTheTrapsOnHandlers(t *testing.T) {
	for _, c := range []struct {
		seccomp, write unix.Errno
		groups         callGroup
		flags          uintptr
	}{
		{unix.EFAULT, unix.EFAULT, 0, restartBeforeReceive},
		{unix.EINVAL, unix.EFAULT, trapHandlers, 0},
		{unix.EINVAL, unix.EPERM, 0, 0},
	} {
		onOwnThread(func() {
			assert.NoError(t, refuse(unix.SYS_PROCESS_VM_WRITEV, c.write))
			assert.NoError(t, refuse(unix.SYS_SECCOMP, c.seccomp))
			groups, flags := againstInterruptions()
			assert.Equal(t, c.groups, groups)
			assert.Equal(t, c.flags, flags)
		})
	}
}
