package seccomp

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

// A program reaches another program's System V object by a key that both know, or by an id that ipcs has listed. So
// the look-up of a key is judged, and so are the calls that remove, reset or attach an object. semop, msgsnd and msgrcv
// are not trapped: they are hot, and the look-up of their id has been judged.

// An objectKind describes one kind of System V object.
type objectKind struct {
	shm.ObjectKind
	// name starts the names of its calls, and is its file in /proc/sysvipc.
	name string
}

var (
	segments   = objectKind{shm.Segment, "shm"}
	semaphores = objectKind{shm.Semaphores, "sem"}
	queues     = objectKind{shm.Queue, "msg"}
)

// keys maps the id of each existing object to its key.
func (k objectKind) keys() map[int]int {
	keys := map[int]int{}
	text, _ := os.ReadFile("/proc/sysvipc/" + k.name) // a kernel without it has no such objects
	for line := range strings.Lines(string(text)) {
		var key, id int
		if _, err := fmt.Sscan(line, &key, &id); err == nil {
			keys[id] = key
		}
	}
	return keys
}

// objects is what the monitor knows of one kind of object, besides the roots' records. The tree's lock guards it.
type objects struct {
	// older is set once the tree has created an object that could not be recorded. It holds the objects that existed
	// before, and all later ones count as the tree's.
	older map[int]int
	// taken holds the keys that the tree has tried to create exclusively, and has found in use.
	taken map[int]bool
}

func (c *call) ownsObject(kind objectKind, id int) bool {
	older := c.objects[kind.ObjectKind].older
	if _, old := older[id]; older != nil && !old {
		return true
	}
	return c.AnyRoot(func(root string) bool { return shm.OwnsObject(root, kind.ObjectKind, id) })
}

// foreignObject refuses a call on an object of the kernel that belongs to another program.
func (c *call) foreignObject(name string) unix.Errno {
	return c.Conclude(c.policy.Refuse(name, decision.ReasonObject), guard.Violation{Op: guard.Call, Target: name})
}

// gets handles a call that finds or creates an object, with its flags in the given argument.
func gets(nr uintptr, kind objectKind, flags int) handler {
	return handler{judge: func(c *call) unix.Errno {
		if c.inOwnNamespace("ipc") || !c.hasWorkersAccount() && c.judgeAgainAsCaller() {
			return 0
		}
		key, known := c.int(0), &c.objects[kind.ObjectKind]
		if key == unix.IPC_PRIVATE {
			c.createObject(nr, kind, flags)
			return 0
		}
		const exclusive = unix.IPC_CREAT | unix.IPC_EXCL
		switch id, _, errno := unix.Syscall(nr, uintptr(key), 0, 0); {
		case errno != 0 && c.args[flags]&unix.IPC_CREAT != 0:
			c.createObject(nr, kind, flags)
		case errno != 0 || c.ownsObject(kind, int(id)):
		case c.args[flags]&exclusive == exclusive:
			if known.taken == nil {
				known.taken = map[int]bool{}
			}
			known.taken[key] = true
			return unix.EEXIST
		case known.taken[key]:
			// PostgreSQL looks for a free key, and inspects each segment that is in its way. It passes over one that
			// seems to be another user's.
			return unix.EACCES
		default:
			return c.foreignObject(kind.name + "get")
		}
		return 0
	}}
}

// createObject makes the call in the caller's place, because the monitor never sees the result of a call, and must
// record the id for removal with the root. The cost is that a segment names the supervisor as the process that created
// it.
func (c *call) createObject(nr uintptr, kind objectKind, flags int) {
	if c.policy.Root == "" || !c.hasWorkersAccount() {
		if known := &c.objects[kind.ObjectKind]; known.older == nil {
			known.older = kind.keys()
		}
		return
	}
	args := c.args
	args[flags] |= unix.IPC_EXCL
	id, _, errno := unix.Syscall(nr, uintptr(args[0]), uintptr(args[1]), uintptr(args[2]))
	if errno == 0 { // otherwise the kernel gives the error again
		c.Record(func(root string) error { return shm.AddObject(root, kind.ObjectKind, int(id)) })
		c.returns(int64(id))
	}
}

// controls handles the commands of a *ctl call that change an object, with the command in the given argument.
func controls(kind objectKind, command uint32, changing ...uint32) handler {
	return handler{filter: trapIf(command, changing...), judge: func(c *call) unix.Errno {
		if _, foreign := c.foreignKeyOf(kind); foreign {
			return c.foreignObject(kind.name + "ctl")
		}
		return 0
	}}
}

// attach permits any segment that has no key. Its owner has handed its id over, as a client does to an X server.
func attach(c *call) unix.Errno {
	if key, foreign := c.foreignKeyOf(segments); foreign && key != unix.IPC_PRIVATE {
		return c.foreignObject("shmat")
	}
	return 0
}

// foreignKeyOf reports whether the id in the first argument is that of another program's object, and returns its key.
func (c *call) foreignKeyOf(kind objectKind) (key int, foreign bool) {
	if c.ownsObject(kind, c.int(0)) || c.inOwnNamespace("ipc") {
		return 0, false
	}
	key, foreign = kind.keys()[c.int(0)]
	return key, foreign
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

func (c *call) inOwnNamespace(kind string) bool { return proc.InOtherNamespace(c.tid, kind) }
