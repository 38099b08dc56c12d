package supervisor

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

const (
	hasSubreaper      = true
	waitAll           = unix.WALL
	socketCloseOnExec = unix.SOCK_CLOEXEC
)

// adoptOrphans keeps every descendant below this process, however it detaches.
func adoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	return nil
}

func childAttr(groupOnly bool) *syscall.SysProcAttr {
	if groupOnly {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func onOwnThread(f func()) { backend.OnOwnThread(f) }

// closeOnExecFrom keeps the program from inheriting our descriptors, or those that the user's shell left open.
func closeOnExecFrom(first int) {
	if unix.CloseRange(uint(first), math.MaxInt32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return
	}
	fds, _ := proc.Numbers("/proc/self/fd")
	for _, fd := range fds {
		if fd >= first {
			unix.CloseOnExec(fd)
		}
	}
}

func descendants() []int { return proc.Descendants(os.Getpid()) }

// heldSockets lists the tree's sockets, using the file system ids of the tree's account. In a container even root may
// not read another account's descriptors, because that needs CAP_SYS_PTRACE.
func heldSockets(u *backend.User) map[uint64]bool {
	if u != nil {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		setFileSystemIDs(u.UID, u.GID)
		defer setFileSystemIDs(os.Geteuid(), os.Getegid())
	}
	return proc.HeldSockets(os.Getpid())
}

// setFileSystemIDs sets the ids by which this thread opens files. If it fails, fewer sockets are found.
func setFileSystemIDs(uid, gid int) {
	_ = unix.Setfsgid(gid)
	_ = unix.Setfsuid(uid)
}

func commandLines(pids []int) (lines []string) {
	for _, pid := range pids {
		if info, ok := proc.Stat(pid); ok && !info.Zombie && len(lines) < 20 {
			lines = append(lines, fmt.Sprintf("%.200s", strings.Join(proc.Args(pid), " ")))
		}
	}
	return lines
}
