package seccomp

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Without CAP_SYS_PTRACE, the monitor can read only a process that is dumpable and has the monitor's user.

var selfIsRoot = os.Geteuid() == 0

// unreadable answers a call whose arguments could not be read.
func (c *call) unreadable(err error) unix.Errno {
	const name = "unreadable-arguments"
	v := c.policy.Unjudged(name)
	switch errno := judge.ErrnoOf(err); errno {
	case unix.EFAULT, unix.ENAMETOOLONG, unix.E2BIG, unix.EBADF, unix.ENOTDIR, unix.ESRCH:
		return errno // as the kernel would say
	case unix.EPERM, unix.EACCES:
		if c.judgeAgainAsCaller() {
			return errno
		}
		v.Detail = "Linux hides a process that has changed its user, or whose program file is not readable, from a " +
			"guard without CAP_SYS_PTRACE. So all its file and socket calls fail, and ignoring them does not help.\n" +
			"Start it as its final user (for an app, set user), make the file readable, or give the container " +
			"that capability (--cap-add SYS_PTRACE)."
	}
	return c.Conclude(v, guard.Violation{Op: guard.Call, Target: name})
}

// judgeAgainAsCaller asks for a second judgement on a thread that has the caller's user, if that can help. Servers
// such as nginx start as root, and their workers then become another user.
func (c *call) judgeAgainAsCaller() bool {
	if !selfIsRoot || c.asCaller != nil {
		return false
	}
	ids := func(field string) (list []int) {
		for word := range strings.FieldsSeq(proc.Field(c.tid, "status", field)) {
			id, _ := strconv.Atoi(word)
			list = append(list, id)
		}
		return list
	}
	if uids, gids := ids("Uid"), ids("Gid"); len(uids) > 0 && len(gids) > 0 {
		c.asCaller = &backend.User{UID: uids[0], GID: gids[0], Groups: ids("Groups")}
	}
	return c.asCaller != nil
}

// maxUndumpable bounds the memory for processes that have ended.
const maxUndumpable = 1 << 14

// dumpable keeps a process readable that asks not to be, as ssh-agent and gpg do, and tells it what it expects.
func dumpable(c *call) unix.Errno {
	process, _ := c.process()
	key := processKey{process.Image, process.PID}
	if c.int(0) == unix.PR_GET_DUMPABLE {
		hidden, known := c.undumpable[key]
		if hidden || !known && c.undumpable[processKey{process.Image, process.Parent}] {
			c.returns(0)
		}
		return 0
	}
	if len(c.undumpable) >= maxUndumpable {
		clear(c.undumpable)
	}
	if c.args[1] <= 1 {
		c.undumpable[key] = c.args[1] == 0
	}
	if c.args[1] == 0 {
		c.returns(0)
	}
	return 0
}

type processKey struct {
	image proc.Image
	pid   int
}
