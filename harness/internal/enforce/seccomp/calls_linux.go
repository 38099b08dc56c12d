//go:build amd64 || arm64

package seccomp

import (
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
)

// Calls that are newer than some releases of x/sys. Their numbers are the same everywhere.
const (
	sysSetxattrat    = 463
	sysGetxattrat    = 464
	sysListxattrat   = 465
	sysRemovexattrat = 466
	sysOpenTreeAttr  = 467
	sysFileGetattr   = 468
	sysFileSetattr   = 469
)

// Constants that x/sys lacks.
const (
	setAttributes          = 0x401c5820 // FS_IOC_FSSETXATTR, one of chattr's two ioctls
	setOwner               = 0x8901     // FIOSETOWN
	setValue, setAllValues = 16, 17     // SETVAL and SETALL of semctl
	ioPriorityOfProcess    = 1          // IOPRIO_WHO_PROCESS
)

// handlers maps the number of each trapped call to its handler.
func handlers() map[int]handler {
	table := map[int]handler{
		unix.SYS_OPENAT:    opens(at(0, 1), 2),
		unix.SYS_OPENAT2:   {parallel: true, judge: openHow, wouldBlock: namesFIFO(at(0, 1))},
		unix.SYS_MKDIRAT:   changes(at(0, 1).as(judge.MakeDir)),
		unix.SYS_MKNODAT:   changes(at(0, 1).as(judge.Create)),
		unix.SYS_SYMLINKAT: changes(at(1, 2).as(judge.Create)),
		unix.SYS_UNLINKAT:  changes(at(0, 1).as(judge.Remove)),
		unix.SYS_RENAMEAT:  changes(at(0, 1).as(judge.Remove), at(2, 3).as(judge.Replace)),
		unix.SYS_RENAMEAT2: changes(at(0, 1).as(judge.Remove), at(2, 3).as(judge.Replace).flagsIn(4)),
		// A hard link is another way to write the file.
		unix.SYS_LINKAT:   changes(at(0, 1).as(judge.Share).flagsIn(4), at(2, 3).as(judge.Create)),
		unix.SYS_TRUNCATE: changes(cwd(0).as(judge.Rewrite)),

		unix.SYS_FCHMOD:       changes(fd(0)),
		unix.SYS_FCHMODAT:     changes(at(0, 1)),
		unix.SYS_FCHMODAT2:    changes(at(0, 1).flagsIn(3)),
		unix.SYS_FCHOWN:       changes(fd(0)),
		unix.SYS_FCHOWNAT:     changes(at(0, 1).flagsIn(4)),
		unix.SYS_UTIMENSAT:    changes(at(0, 1).flagsIn(3)),
		unix.SYS_SETXATTR:     changes(cwd(0)),
		unix.SYS_LSETXATTR:    changes(cwd(0).link()),
		unix.SYS_FSETXATTR:    changes(fd(0)),
		unix.SYS_REMOVEXATTR:  changes(cwd(0)),
		unix.SYS_LREMOVEXATTR: changes(cwd(0).link()),
		unix.SYS_FREMOVEXATTR: changes(fd(0)),
		sysSetxattrat:         changes(at(0, 1).flagsIn(2)),
		sysRemovexattrat:      changes(at(0, 1).flagsIn(2)),
		sysFileSetattr:        changes(at(0, 1).flagsIn(4)),
		unix.SYS_IOCTL: {
			parallel: true, judge: ioctl,
			filter: trapIf(1, unix.FS_IOC_SETFLAGS, setAttributes, setOwner, unix.SIOCSPGRP),
		},

		unix.SYS_NEWFSTATAT:        looks(at(0, 1).flagsIn(3)),
		unix.SYS_STATX:             looks(at(0, 1).flagsIn(2)),
		unix.SYS_FACCESSAT:         looks(at(0, 1)),
		unix.SYS_FACCESSAT2:        looks(at(0, 1).flagsIn(3)),
		unix.SYS_READLINKAT:        looks(at(0, 1).link()),
		unix.SYS_CHDIR:             looks(cwd(0)),
		unix.SYS_STATFS:            looks(cwd(0)),
		unix.SYS_GETXATTR:          looks(cwd(0)),
		unix.SYS_LGETXATTR:         looks(cwd(0).link()),
		unix.SYS_LISTXATTR:         looks(cwd(0)),
		unix.SYS_LLISTXATTR:        looks(cwd(0).link()),
		unix.SYS_INOTIFY_ADD_WATCH: looks(cwd(1)),
		unix.SYS_NAME_TO_HANDLE_AT: looks(at(0, 1).link().flagsIn(4)),
		sysGetxattrat:              looks(at(0, 1).flagsIn(2)),
		sysListxattrat:             looks(at(0, 1).flagsIn(2)),
		sysFileGetattr:             looks(at(0, 1).flagsIn(4)),

		unix.SYS_SHMGET:  gets(unix.SYS_SHMGET, segments, 2),
		unix.SYS_SEMGET:  gets(unix.SYS_SEMGET, semaphores, 2),
		unix.SYS_MSGGET:  gets(unix.SYS_MSGGET, queues, 1),
		unix.SYS_SHMCTL:  controls(segments, 1, unix.IPC_RMID, unix.IPC_SET),
		unix.SYS_SEMCTL:  controls(semaphores, 2, unix.IPC_RMID, unix.IPC_SET, setValue, setAllValues),
		unix.SYS_MSGCTL:  controls(queues, 1, unix.IPC_RMID, unix.IPC_SET),
		unix.SYS_SHMAT:   {judge: attach},
		unix.SYS_ADD_KEY: {judge: addKey},
		unix.SYS_KEYCTL:  {judge: keyctl},

		unix.SYS_MQ_OPEN:   {judge: openQueue},
		unix.SYS_MQ_UNLINK: {judge: unlinkQueue},

		unix.SYS_EXECVE:   runs(cwd(0), 1),
		unix.SYS_EXECVEAT: runs(at(0, 1).flagsIn(4), 2),

		unix.SYS_BIND:        {judge: bind},
		unix.SYS_CONNECT:     {judge: connect, wouldBlock: onBlockingSocket(connectWaits)},
		unix.SYS_SENDTO:      sendsTo(),
		unix.SYS_SENDMSG:     sendsMessages(func(*call) uint32 { return 1 }, 2),
		unix.SYS_SENDMMSG:    sendsMessages(func(c *call) uint32 { return uint32(c.args[2]) }, 3),
		unix.SYS_LISTEN:      {judge: listen},
		unix.SYS_GETSOCKNAME: {group: trapSocketNames, judge: socketName},

		unix.SYS_KILL:              {judge: kill},
		unix.SYS_TKILL:             {judge: signals(1)},
		unix.SYS_TGKILL:            {parallel: true, judge: tgkill},
		unix.SYS_RT_SIGQUEUEINFO:   {judge: signals(1)},
		unix.SYS_RT_TGSIGQUEUEINFO: {judge: signals(2)},
		unix.SYS_PIDFD_SEND_SIGNAL: {judge: signalHandle},
		unix.SYS_PIDFD_GETFD:       {judge: func(c *call) unix.Errno { return c.reach(c.handle()) }},
		unix.SYS_PROCESS_VM_WRITEV: {judge: func(c *call) unix.Errno { return c.reachByID(c.int(0)) }},
		unix.SYS_PTRACE:            {judge: trace},
		unix.SYS_PRCTL:             {filter: trapIf(0, unix.PR_SET_DUMPABLE, unix.PR_GET_DUMPABLE), judge: dumpable},

		unix.SYS_PRLIMIT64:          adjusts().unlessZero(2),
		unix.SYS_SCHED_SETAFFINITY:  adjusts(),
		unix.SYS_SCHED_SETPARAM:     adjusts(),
		unix.SYS_SCHED_SETSCHEDULER: adjusts(),
		unix.SYS_SCHED_SETATTR:      adjusts(),
		unix.SYS_MIGRATE_PAGES:      adjusts(),
		unix.SYS_MOVE_PAGES:         adjusts().unlessZero(3),
		unix.SYS_PROCESS_MADVISE:    {judge: func(c *call) unix.Errno { return c.reach(c.handle()) }},
		unix.SYS_SETPRIORITY:        prioritizes(unix.PRIO_PROCESS),
		unix.SYS_IOPRIO_SET:         prioritizes(ioPriorityOfProcess),
		unix.SYS_FCNTL:              {filter: trapIf(1, unix.F_SETOWN, unix.F_SETOWN_EX), judge: fcntlOwner},

		unix.SYS_RT_SIGACTION: {group: trapHandlers, parallel: true, judge: sigaction},
		unix.SYS_RT_SIGRETURN: {group: trapHandlers, parallel: true, judge: sigreturn},
	}
	// After one of these, a path would no longer mean to the monitor what it means to the caller.
	for nr, name := range map[int]string{
		unix.SYS_MOUNT: "mount", unix.SYS_UMOUNT2: "umount", unix.SYS_PIVOT_ROOT: "pivot_root",
		unix.SYS_CHROOT: "chroot", unix.SYS_OPEN_TREE: "open_tree", sysOpenTreeAttr: "open_tree",
		unix.SYS_MOVE_MOUNT: "move_mount", unix.SYS_FSOPEN: "fsopen", unix.SYS_FSPICK: "fspick",
		unix.SYS_MOUNT_SETATTR: "mount_setattr", unix.SYS_SETNS: "setns",
		unix.SYS_OPEN_BY_HANDLE_AT: "open_by_handle_at", unix.SYS_ACCT: "acct", unix.SYS_SWAPON: "swapon",
	} {
		table[nr] = handler{judge: func(c *call) unix.Errno { return c.privileged(name) }}
	}
	addMachineCalls(table)
	addLegacyCalls(table)
	return table
}

// ioctl judges the requests that change a file's attributes, or the process that a socket signals.
func ioctl(c *call) unix.Errno {
	if request := c.int(1); request != setOwner && request != unix.SIOCSPGRP {
		return c.files(false, fd(0))
	}
	c.Lock()
	var owner [4]byte
	if err := c.mem.Read(c.args[2], owner[:]); err != nil {
		return c.unreadable(err)
	}
	return c.reachOwner(int(int32(native.Uint32(owner[:]))))
}

// untrappedCanBlock knows the calls that a signal ends with EINTR unless its handler has SA_RESTART. See signal(7).
func untrappedCanBlock(nr int, c *call) bool {
	switch nr {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_PREADV2,
		unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV, unix.SYS_PWRITEV2, unix.SYS_IOCTL,
		unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG:
		blocking, _ := c.descriptor()
		return blocking
	case unix.SYS_SPLICE, unix.SYS_TEE, unix.SYS_VMSPLICE, unix.SYS_SENDFILE,
		unix.SYS_MQ_TIMEDSEND, unix.SYS_MQ_TIMEDRECEIVE, unix.SYS_FUTEX_WAIT, unix.SYS_FUTEX_WAITV:
		return true
	case unix.SYS_WAIT4:
		return c.int(2)&unix.WNOHANG == 0
	case unix.SYS_WAITID:
		return c.int(3)&unix.WNOHANG == 0
	case unix.SYS_FLOCK:
		return c.int(1)&(unix.LOCK_NB|unix.LOCK_UN) == 0
	case unix.SYS_FCNTL:
		return c.int(1) == unix.F_SETLKW || c.int(1) == unix.F_OFD_SETLKW
	case unix.SYS_FUTEX:
		const wait, waitBitset, operationBits = 0, 9, 0x7f
		return c.int(1)&operationBits == wait || c.int(1)&operationBits == waitBitset
	}
	return false
}
