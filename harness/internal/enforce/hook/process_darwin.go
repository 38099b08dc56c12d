package hook

import (
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// parentOf returns 0 if the process is gone.
func parentOf(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

// listeners is empty, as macOS has no stable way to tell without cgo.
func listeners(decision.NetAccess) []int { return nil }
