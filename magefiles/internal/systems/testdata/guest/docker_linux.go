package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	programs["like-docker"] = execLikeDocker
	cases["is-like-docker"] = checkLikeDocker
}

// dockerCapabilities are those that root has in a container by default. CAP_SYS_PTRACE and CAP_SYS_ADMIN are missing.
const dockerCapabilities = 0xa80425fb

// dockerRefusals are those calls refused by Docker's default filter that a guard or a supervisor might make.
var dockerRefusals = map[uint32]unix.Errno{
	unix.SYS_UNSHARE: unix.EPERM, unix.SYS_SETNS: unix.EPERM, unix.SYS_MOUNT: unix.EPERM, unix.SYS_BPF: unix.EPERM,
	unix.SYS_PIDFD_GETFD: unix.EPERM, unix.SYS_KCMP: unix.EPERM, unix.SYS_IO_URING_SETUP: unix.EPERM,
	unix.SYS_KEYCTL: unix.EPERM, unix.SYS_USERFAULTFD: unix.EPERM, unix.SYS_CLONE3: unix.ENOSYS,
}

// execLikeDocker replaces this process with a command that has Docker's default capabilities and filter.
func execLikeDocker(args []string) error {
	runtime.LockOSThread() // both belong to a thread
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for call, errno := range dockerRefusals {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("install the filter: %w", errno)
	}
	for c := range uintptr(unix.CAP_LAST_CAP + 1) {
		if uint64(dockerCapabilities)>>c&1 == 0 {
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); err != nil {
				return fmt.Errorf("drop capability %d: %w", c, err)
			}
		}
	}
	return unix.Exec(args[0], args, os.Environ())
}

func checkLikeDocker(*setting) error {
	status, err := os.ReadFile("/proc/self/status")
	hasCapabilities := strings.Contains(string(status), fmt.Sprintf("CapEff:\t%016x\n", uint64(dockerCapabilities)))
	if !hasCapabilities || !errors.Is(unix.Unshare(0), unix.EPERM) {
		return fmt.Errorf("the capabilities or the filter differ from Docker's:\n%s", status)
	}
	return err
}
