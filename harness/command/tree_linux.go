package command

import (
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/proc"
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

func childAttr(portable bool) *syscall.SysProcAttr {
	if portable {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// keepDescriptors stops the program inheriting ours, or those that the user's shell or make left open.
func keepDescriptors() {
	if unix.CloseRange(lineFD, math.MaxInt32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return
	}
	fds, _ := proc.Numbers("/proc/self/fd")
	for _, fd := range append(fds, lineFD, lineFD+1) {
		if fd >= lineFD {
			unix.CloseOnExec(fd)
		}
	}
}

func descendants() []int { return proc.Descendants(os.Getpid()) }

func commandLines(pids []int) (lines []string) {
	for _, pid := range pids {
		if info, ok := proc.Stat(pid); ok && !info.Zombie && len(lines) < 20 {
			lines = append(lines, fmt.Sprintf("%.200s", strings.Join(proc.Args(pid), " ")))
		}
	}
	return lines
}
