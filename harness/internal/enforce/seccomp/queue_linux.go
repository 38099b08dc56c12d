package seccomp

import (
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/landlock"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

// A POSIX message queue is judged like an entry of /dev/shm: a tree may create one, and use those that it has created.

// queue judges a call on the queue that the first argument names. It returns "" if the call is left to the kernel.
func (c *call) queue(call string, u judge.Use) (name string, _ unix.Errno) {
	name, err := c.mem.String(c.args[0], unix.NAME_MAX)
	if err != nil {
		return "", c.unreadable(err)
	}
	path := filepath.Join(shm.Queues, name)
	if path != shm.Queues+"/"+name || shm.Entry(path) != path || c.inOwnNamespace("ipc") {
		return "", 0
	}
	foreign, refusal := c.Queue(path, u)
	if foreign {
		refusal = c.foreignObject(call)
	}
	return name, refusal
}

func unlinkQueue(c *call) unix.Errno {
	_, refusal := c.queue("mq_unlink", judge.Remove)
	return refusal
}

func openQueue(c *call) unix.Errno {
	standsIn := c.hasWorkersAccount()
	if !standsIn && c.judgeAgainAsCaller() {
		return 0
	}
	use := judge.Rewrite
	switch c.int(1) & (unix.O_CREAT | unix.O_EXCL) {
	case unix.O_CREAT:
		use = judge.Write
	case unix.O_CREAT | unix.O_EXCL:
		use = judge.Create
	}
	name, refusal := c.queue("mq_open", use)
	if name == "" || refusal != 0 || !standsIn || !landlock.HasBackstop(c.Status) {
		return refusal
	}
	return c.openQueueForCaller(name)
}

// openQueueForCaller makes the call in the caller's place. Landlock refuses to open a queue for writing, and no rule
// can permit that unless the machine has mounted /dev/mqueue.
func (c *call) openQueueForCaller(name string) unix.Errno {
	var limits *shm.QueueLimits
	if c.args[3] != 0 {
		limits = new(shm.QueueLimits)
		if err := c.mem.Read(c.args[3], limits[:]); err != nil {
			return c.unreadable(err)
		}
	}
	umask, _ := strconv.ParseUint(proc.Field(c.tid, "status", "Umask"), 8, 32)
	mode, creates := uint32(c.args[2]&0o777&^umask), !shm.Exists(shm.Queues+"/"+name)
	fd, err := shm.OpenQueue(name, c.int(1), mode, limits)
	if err != nil {
		return judge.ErrnoOf(err)
	}
	defer unix.Close(fd)
	if creates {
		_ = unix.Fchmod(fd, mode) // undoes the supervisor's own umask, which the owner may always do
	}
	theirs, errno := c.workers.listener.handOver(c.id, fd)
	if errno == 0 {
		c.returns(int64(theirs))
	}
	return errno
}
