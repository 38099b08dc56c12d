//go:build linux

// Command trap runs a command under a seccomp filter that stops each of Go's file calls, and lets the call go on at
// once. It reads no arguments and judges nothing, so it shows the least that any guard of this kind can cost.
// After the command it prints the number of stopped calls, as a line "trapped=N".
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fileCalls are the calls with a path that Go's os package makes. The guard stops the same ones.
var fileCalls = []uint32{
	unix.SYS_OPENAT, unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT,
	unix.SYS_RENAMEAT2, unix.SYS_LINKAT, unix.SYS_TRUNCATE, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHOWN,
	unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT,
	unix.SYS_FACCESSAT2, unix.SYS_READLINKAT, unix.SYS_CHDIR, unix.SYS_STATFS,
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: trap COMMAND...")
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr

	// Only this thread gets the filter, and the command inherits it from this thread.
	runtime.LockOSThread()
	listener, err := installFilter()
	if err != nil {
		log.Fatal(err)
	}
	var trapped atomic.Int64
	go func() { log.Fatal(answerCalls(listener, &trapped)) }()
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("trapped=%d\n", trapped.Load())
}

// installFilter filters the calls of this thread, and returns the descriptor on which they are reported.
func installFilter() (listener uintptr, err error) {
	code := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // load the call's number
	for i, number := range fileCalls {
		toNotify := uint8(len(fileCalls) - i)
		code = append(code, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jt: toNotify})
	}
	code = append(code,
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("set no_new_privs: %w", err)
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW |
		unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("install the filter (needs Linux 5.19): %w", errno)
	}
	err = unix.IoctlSetInt(int(listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	if err != nil {
		return 0, fmt.Errorf("set SYNC_WAKE_UP (needs Linux 6.6): %w", err)
	}
	return listener, nil
}

// answerCalls lets every reported call go on. It returns only with an error.
func answerCalls(listener uintptr, trapped *atomic.Int64) error {
	for {
		var notification struct { // struct seccomp_notif
			id uint64
			_  [72]byte
		}
		err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&notification))
		if err == nil {
			trapped.Add(1)
			response := struct { // struct seccomp_notif_resp
				id    uint64
				_     [12]byte
				flags uint32
			}{id: notification.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			err = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response))
		}
		// ENOENT means that the caller was interrupted or has exited.
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("answer a call: %w", err)
		}
	}
}

func ioctl(fd, request uintptr, arg unsafe.Pointer) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(arg))
		if errno == 0 {
			return nil
		}
		if errno != unix.EINTR {
			return errno
		}
	}
}
