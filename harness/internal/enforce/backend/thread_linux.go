package backend

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// OnOwnThread calls f in a new goroutine, on a thread that runs nothing else and ends when f returns. So f may change
// what Linux keeps for each thread, such as its filters and its user. Go never starts a new thread from a locked
// thread.
func OnOwnThread(f func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// The first thread never ends, and stands for the whole process in /proc. Keep it busy until f has another.
		defer runtime.UnlockOSThread()
		started := make(chan struct{})
		OnOwnThread(func() {
			close(started)
			f()
		})
		<-started
	}()
}

// ForbidNewPrivileges sets no_new_privs on this thread, as seccomp and Landlock require.
func ForbidNewPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	return nil
}

// The seccomp filter answers this signal number, which no kernel has, with this error.
const (
	NestedSignal = 0x5c5c
	NestedAnswer = unix.EOWNERDEAD
)

// Nested reports whether this process itself runs under the guard at level kernel.
func Nested() bool { return errors.Is(unix.Kill(unix.Getpid(), NestedSignal), NestedAnswer) }

// StdioPaths lists the paths of those standard files that have one.
func (c Config) StdioPaths() (paths []string) {
	for _, f := range c.Stdio {
		if path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd()))); strings.HasPrefix(path, "/") {
			paths = append(paths, path)
		}
	}
	return paths
}
