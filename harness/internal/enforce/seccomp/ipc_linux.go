package seccomp

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

// creates handles a call that can create a System V object, with its flags in the given argument. The monitor never
// sees the result of a call, so it creates the object itself, to record its id for removal with the root. The cost is
// that a segment names the supervisor as the process that created it.
func creates(nr uintptr, kind shm.ObjectKind, flags int) handler {
	return handler{parallel: true, judge: func(c *call) unix.Errno {
		args := c.args
		mayCreate := c.int(0) == unix.IPC_PRIVATE || args[flags]&unix.IPC_CREAT != 0
		if !mayCreate || c.policy.Root == "" || !c.hasWorkersAccount() || !c.sharesNamespace("ipc") {
			return 0
		}
		args[flags] |= unix.IPC_EXCL
		id, _, errno := unix.Syscall(nr, uintptr(args[0]), uintptr(args[1]), uintptr(args[2]))
		if errno != 0 {
			return 0 // the kernel finds the existing object, or gives the error again
		}
		// On another thread, because this one may act as the app's account.
		recorded := make(chan error)
		go func() { recorded <- shm.AddObject(c.policy.Root, kind, int(id)) }()
		<-recorded // the program can use an object that could not be recorded
		c.returns(int64(id))
		return 0
	}}
}

// hasWorkersAccount reports whether the caller has the user and group of the thread that answers it, so that this
// thread can make a call in the caller's place.
func (c *call) hasWorkersAccount() bool {
	all := func(field string, id int) bool {
		return strings.Join(strings.Fields(proc.Field(c.tid, "status", field)), " ")+" " ==
			strings.Repeat(strconv.Itoa(id)+" ", 4)
	}
	return all("Uid", unix.Geteuid()) && all("Gid", unix.Getegid())
}

func (c *call) sharesNamespace(kind string) bool {
	theirs, err := os.Readlink(proc.Path(c.tid, "ns/"+kind))
	ours, _ := os.Readlink("/proc/thread-self/ns/" + kind)
	return err == nil && theirs == ours
}
