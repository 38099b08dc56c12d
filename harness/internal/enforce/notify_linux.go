package enforce

import (
	"errors"
	"fmt"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id       uint64
	tid, _   uint32
	nr, arch uint32
	_        uint64
	args     [6]uint64
}

type listener int

func (l listener) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(arg))
	return errno
}

// runBeside asks the kernel, from 6.6, to wake the monitor on the caller's own
// processor, which halves the cost of a call.
func (l listener) runBeside() {
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

// receive waits for a call. It gives io.EOF once the tree is gone, or on older kernels waits on.
func (l listener) receive(n *notification) error {
	for {
		*n = notification{}
		switch errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)); errno {
		case 0:
			return nil
		case unix.EINTR:
		case unix.ENOENT: // the caller was interrupted, or there is none left
			fds := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}}
			if _, err := unix.Poll(fds, 0); err == nil && fds[0].Revents&unix.POLLHUP != 0 {
				return io.EOF
			}
		default:
			return fmt.Errorf("receive a system call: %w", errno)
		}
	}
}

// answer fails a call, or for 0 lets the kernel carry it out.
func (l listener) answer(id uint64, refusal unix.Errno) error {
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: id, errno: -int32(refusal)}
	if refusal == 0 {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for {
		switch errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)); errno {
		case 0, unix.ENOENT:
			return nil
		case unix.EINTR:
		default:
			return fmt.Errorf("answer a system call: %w", errno)
		}
	}
}

// TrialPath is what the process behind Trial must try to open.
const TrialPath = "/dev/null"

// Trial checks, on the first call of a filtered process, all that the monitor
// relies on: hearing the call, reading its memory and its /proc folder, and letting it go on.
func Trial(fd int) error {
	l := listener(fd)
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, 10_000); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if fds[0].Revents&unix.POLLIN == 0 {
		return errors.New("the kernel delivers no seccomp notification")
	}
	var n notification
	if err := l.receive(&n); err != nil {
		return err
	}
	path, err := proc.Memory(n.tid).String(n.args[1], unix.PathMax)
	if err != nil || path != TrialPath {
		return errors.Join(errors.New("a child's memory cannot be read (see kernel.yama.ptrace_scope)"), err)
	}
	if !below(int(n.tid), unix.Getpid()) {
		return errors.New("/proc is missing, or belongs to another process namespace")
	}
	return l.answer(n.id, 0)
}
