package seccomp

import (
	"fmt"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id       uint64
	tid, _   uint32
	nr, arch uint32
	_        uint64
	args     [6]uint64
}

// A listener is the descriptor on which the kernel delivers trapped calls.
type listener int

func (l listener) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(arg))
	return errno
}

// wakeOnSameCPU sets whether the kernel, from 6.6, wakes the monitor and the caller on each other's processor.
func (l listener) wakeOnSameCPU(on bool) {
	var flags uintptr
	if on {
		flags = unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP
	}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, flags)
}

// receive waits for a call. It returns io.EOF once the tree is gone; older kernels keep waiting instead.
func (l listener) receive(n *notification) error {
	for {
		*n = notification{}
		switch errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)); errno {
		case 0:
			return nil
		case unix.EINTR:
		case unix.ENOENT: // the caller was interrupted, or there is none left
			if l.poll(0)&unix.POLLHUP != 0 {
				return io.EOF
			}
		default:
			return fmt.Errorf("receive a system call: %w", errno)
		}
	}
}

// stillWaits reports whether a call is still waiting for its answer.
func (l listener) stillWaits(id uint64) bool {
	const idValid = 0x80082102 // the request's first number, which all kernels know
	for {
		if errno := l.ioctl(idValid, unsafe.Pointer(&id)); errno != unix.EINTR {
			return errno == 0
		}
	}
}

// A reply says what becomes of a call. The zero value lets the kernel carry it out.
type reply struct {
	refusal unix.Errno
	// done makes the call return value instead.
	done  bool
	value int64
}

// answer reports false if the call no longer waited.
func (l listener) answer(id uint64, r reply) (taken bool, _ error) {
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: id, value: r.value, errno: -int32(r.refusal)}
	if r == (reply{}) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for {
		switch errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)); errno {
		case 0, unix.ENOENT:
			return errno == 0, nil
		case unix.EINTR:
		default:
			return false, fmt.Errorf("answer a system call: %w", errno)
		}
	}
}

// poll returns the listener's events, waiting for one for some milliseconds at most.
func (l listener) poll(milliseconds int) int16 {
	fds := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}}
	_, _ = unix.Poll(fds, milliseconds) // after an error there are no events
	return fds[0].Revents
}
