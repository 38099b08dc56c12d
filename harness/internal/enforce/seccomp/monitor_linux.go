package seccomp

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// A monitor judges the calls of one process tree.
type monitor struct {
	backend.Config
	policy   *decision.Policy
	tree     *judge.Tree
	handlers map[int]handler
	workers  workers
	actions  actions
	// onlyRecorded holds the calls that are trapped only to record the files that they use.
	onlyRecorded callGroup

	// These fields are guarded by the tree's lock.
	blame      *blame.Tracker
	undumpable map[processKey]bool // the processes that have asked not to be dumpable
	objects    [3]objects          // by shm.ObjectKind
	keyrings   keyrings
}

func newMonitor(c backend.Config) *monitor {
	return &monitor{
		Config: c, policy: c.Policy, tree: judge.NewTree(c), handlers: handlers(), blame: blame.NewTracker(c.Policy),
		undumpable: map[processKey]bool{}, onlyRecorded: onlyRecordedFor(c.Policy),
	}
}

// Findings implements [backend.Recorder].
func (m *monitor) Findings() backend.Findings { return m.tree.Findings() }

// End implements [backend.Recorder].
func (m *monitor) End() error {
	m.tree.End()
	return nil
}

// A handler judges one system call.
type handler struct {
	group callGroup
	// filter, if set, is the code that picks the calls to trap by their arguments.
	filter []bpf.Instruction
	// parallel is set if judge calls Lock itself when it needs the monitor's state.
	parallel bool
	// judge returns the error that the call fails with, or 0 to let it continue.
	judge func(*call) unix.Errno
	// wouldBlock, if set, reports whether the call would wait for another process if it were made now.
	wouldBlock func(*call) bool
	// file is the operand to record. It is set for the calls that can be in onlyRecorded.
	file operand
}

// A call is one trapped system call, whose thread waits for the answer.
type call struct {
	*monitor
	judge.Call
	tid  int
	args [6]uint64
	mem  proc.Memory
	// id is the kernel's number for the call.
	id    uint64
	reply reply
	// asCaller is set if the call must be judged a second time, on a thread that runs as this user.
	asCaller *backend.User
}

func (m *monitor) newCall(tid int) *call {
	c := &call{monitor: m, tid: tid, mem: proc.Memory(tid)}
	c.Call = m.tree.NewCall(caller{c})
	return c
}

// judge returns the answer to a call.
func (m *monitor) judge(n *notification) reply {
	c := m.newCall(int(n.tid))
	c.args, c.id = n.args, n.id
	c.reply.refusal = c.dispatch(n)
	if c.asCaller != nil {
		done := make(chan struct{})
		backend.OnOwnThread(func() {
			defer close(done)
			_ = actAs(c.asCaller) // if it fails, the caller stays unreadable and that is reported
			c.reply.refusal = c.dispatch(n)
		})
		<-done
	}
	return c.reply
}

// returns makes the call succeed with a value, without the kernel carrying it out.
func (c *call) returns(value int64) { c.reply.done, c.reply.value = true, value }

// process describes the process that the calling thread belongs to.
func (c *call) process() (proc.Info, bool) { return proc.Stat(proc.Leader(c.tid)) }

func (c *call) dispatch(n *notification) unix.Errno {
	m := c.monitor
	defer c.Done()
	h, known := m.handlers[int(n.nr)]
	if !known || n.arch != auditArch {
		return c.unjudged("another-architecture")
	}
	if h.group&m.onlyRecorded != 0 {
		if p, err := c.locate(h.file); err == nil && p.Path != "" {
			c.NoteStartByApp(p.Route)
		}
		return 0
	}
	if !h.parallel {
		c.Lock()
	}
	return h.judge(c)
}

// int returns an argument of the C type int.
func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

func (c *call) executable() string {
	path, _ := os.Readlink(proc.Path(c.tid, "exe"))
	return path
}

// unjudged refuses a call for which the policy has no rule.
func (c *call) unjudged(name string) unix.Errno {
	return c.Conclude(c.policy.Unjudged(name), guard.Violation{Op: guard.Call, Target: name})
}

// privileged refuses a call for which the policy has no rule, and which usually needs a capability.
func (c *call) privileged(name string) unix.Errno {
	if c.capabilities() != 0 || name == "setns" || name == "open_tree" { // these two can work without one
		return c.unjudged(name)
	}
	return c.Conclude(c.policy.Unprivileged(name), guard.Violation{Op: guard.Call, Target: name})
}

// capabilities returns the caller's effective capabilities, or all if they cannot be read.
func (c *call) capabilities() uint64 {
	set, err := strconv.ParseUint(proc.Field(c.tid, "status", "CapEff"), 16, 64)
	if err != nil {
		return ^uint64(0)
	}
	return set
}

// caller implements judge.Caller for a thread that is stopped in a call.
type caller struct{ c *call }

func (t caller) Fill(v *guard.Violation)         { t.c.blame.Fill(t.c.tid, v) }
func (t caller) Site() blame.Site                { return t.c.blame.Site(t.c.tid) }
func (t caller) Executable() string              { return t.c.executable() }
func (t caller) Args() []string                  { return proc.Args(t.c.tid) }
func (t caller) InGoFunction(name string) bool   { return t.c.blame.InGoFunction(t.c.tid, name) }
func (t caller) InGoPackages(prefix string) bool { return t.c.blame.InGoPackages(t.c.tid, prefix) }

// Dying tells a process that has released its memory from one that only hides it.
func (t caller) Dying() bool { return proc.Field(t.c.tid, "status", "VmSize") == "" }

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

// dumpable keeps a process readable that asks not to be, as ssh-agent and gpg do, and answers PR_GET_DUMPABLE as the
// process expects.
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
