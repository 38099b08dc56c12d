package seccomp

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/backend"
	"github.com/scratchkit/scratchkit/harness/internal/blame"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
	"github.com/scratchkit/scratchkit/harness/internal/violation"
)

// A monitor judges the calls of one process tree.
type monitor struct {
	backend.Config
	policy    *guard.Policy
	handlers  map[int]handler
	stdio     []string // the paths of the program's standard files
	workers   workers
	used      usedFiles
	actions   actions
	homeLinks atomic.Pointer[[]homeLink] // replaced under mu
	deepLinks deepLinks
	latest    [1024]latestCall
	// received counts calls. The kernel numbers them, so the difference grows when a signal withdraws one.
	received atomic.Uint64

	// mu guards the rest. A permitted call on a file, which is by far the most common, needs none of it.
	mu          sync.Mutex
	ledger      ledger
	sockets     sockets
	blame       *blame.Tracker
	madeParents map[string]bool      // the missing parents of writable folders that the tree has created
	refusedDirs []string             // the folders refused to os.MkdirAll
	copies      map[fileVersion]bool // whether a file is a copy of the test binary
	multipath   map[attempt]int      // refused Multipath TCP listeners that will be tried again as plain TCP
	undumpable  map[processKey]bool  // what processes believe of themselves
	stackReads  int

	pending         pendingDials
	notes           notes
	ignored         []guard.Violation
	created         createdFiles
	written         map[string]blame.Site
	writtenOverflow int
	ended           bool
}

func newMonitor(c backend.Config) *monitor {
	return &monitor{
		Config: c, policy: c.Policy, handlers: handlers(), stdio: c.StdioPaths(), blame: blame.NewTracker(c.Policy),
		madeParents: map[string]bool{}, copies: map[fileVersion]bool{}, multipath: map[attempt]int{},
		pending:    pendingDials{byAddress: map[localAddress]*ledger{}},
		notes:      notes{seen: map[noteKey]bool{}, entries: map[string]int{}},
		created:    createdFiles{shared: c.Policy.CreatedRecords, paths: map[string]bool{}},
		undumpable: map[processKey]bool{},
		sockets:    sockets{friends: friendsOf(c.Policy)},
		written:    map[string]blame.Site{},
	}
}

// Findings implements [backend.Recorder].
func (m *monitor) Findings() backend.Findings {
	m.mu.Lock()
	defer m.mu.Unlock()
	touched, overflowed := m.used.list()
	return backend.Findings{
		Violations: m.ledger.violations.List(), Omitted: m.ledger.violations.Omitted(),
		Touched: touched, External: m.ledger.external || overflowed,
		Noted: m.notes.list.List(), Ignored: slices.Clone(m.ignored), Written: m.listWritten(),
	}
}

// A handler judges one system call.
type handler struct {
	group callGroup
	// parallel is set if judge calls lock itself when it needs the monitor's state.
	parallel bool
	// judge returns the error that the call fails with, or 0 to let it continue.
	judge func(*call) unix.Errno
	// canBlock, if set, reports whether the call can wait for another process once it continues.
	canBlock func(*call) bool
	// usuallyBlocks is set if a call for which canBlock holds is expected to wait, unlike a send on a socket.
	usuallyBlocks bool
}

// A call is one trapped system call, whose thread waits for the answer.
type call struct {
	*monitor
	tid    int
	args   [6]uint64
	mem    proc.Memory
	locked bool
	// id is the kernel's number for the call. lost changes whenever a call of the tree is interrupted unanswered.
	id, lost uint64
	reply    reply
	// asCaller is the user as which the call is, or is to be, judged a second time.
	asCaller *backend.User
}

// judge returns the answer to a call.
func (m *monitor) judge(n *notification) reply {
	c := &call{monitor: m, tid: int(n.tid), args: n.args, mem: proc.Memory(n.tid), id: n.id}
	c.lost = n.id - m.received.Add(1)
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
	defer func() {
		if c.locked {
			c.locked = false
			m.mu.Unlock()
		}
	}()
	h, known := m.handlers[int(n.nr)]
	if !known || n.arch != auditArch {
		return c.unjudged("another-architecture")
	}
	if h.canBlock != nil && m.actions.anyRestartAdded.Load() {
		m.latest[c.tid%len(m.latest)].set(int(n.nr), c)
	}
	if !h.parallel {
		c.lock()
	}
	return h.judge(c)
}

// lock takes the monitor's lock until this call has been judged. It may be called more than once.
func (c *call) lock() {
	if !c.locked {
		c.mu.Lock()
		c.locked = true
	}
}

// int returns an argument of the C type int.
func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

// conclude records the violation if the verdict is one, and returns the answer to the call.
func (c *call) conclude(v guard.Verdict, tried guard.Violation) unix.Errno {
	c.lock()
	c.ledger.external = c.ledger.external || v.External
	if v.Ignored {
		c.noteIgnored(tried)
	}
	if v.Reason == "" {
		return v.Errno
	}
	// What was read from a process as it died may be wrong, and its call will never run.
	if v.Reason != guard.ReasonHome && c.executable() == "" && c.dying() {
		return v.Errno
	}
	tried = described(tried, v)
	if v.Noted {
		c.note(v, tried)
		return v.Errno
	}
	if found, isNew := c.ledger.add(tried, func(v *guard.Violation) { c.blame.Fill(c.tid, v) }); isNew {
		c.OnViolation(found)
	}
	return v.Errno
}

// noteIgnored keeps the first few distinct accesses that `ignore` blocked, as they may explain a failed test.
func (c *call) noteIgnored(tried guard.Violation) {
	const most = 5
	same := func(v guard.Violation) bool { return v.Op == tried.Op && v.Target == tried.Target }
	if len(c.ignored) < most && !slices.ContainsFunc(c.ignored, same) {
		c.ignored = append(c.ignored, guard.Violation{Op: tried.Op, Target: tried.Target})
	}
}

// described adds what a verdict says about a violation.
func described(tried guard.Violation, v guard.Verdict) guard.Violation {
	tried.Reason, tried.Class, tried.Advice = v.Reason, v.Class, v.Detail
	tried.Fix.Program, tried.Fix.Toolchain = v.Wanted, v.Toolchain
	return tried
}

// dying tells a process that has released its memory from one that only hides it.
func (c *call) dying() bool { return proc.Field(c.tid, "status", "VmSize") == "" }

func (c *call) executable() string {
	path, _ := os.Readlink(proc.Path(c.tid, "exe"))
	return path
}

// mayReadStack limits the reads of a stack that only make a report tidier. They would slow a flood of violations.
func (c *call) mayReadStack() bool {
	c.stackReads++
	return c.stackReads <= violation.Limit
}

// unjudged refuses a call for which the policy has no rule.
func (c *call) unjudged(name string) unix.Errno {
	return c.conclude(c.policy.Unjudged(name), guard.Violation{Op: guard.Call, Target: name})
}

// privileged refuses a call for which the policy has no rule, and which usually needs a capability.
func (c *call) privileged(name string) unix.Errno {
	capabilities, err := strconv.ParseUint(proc.Field(c.tid, "status", "CapEff"), 16, 64)
	if err != nil || capabilities != 0 || name == "setns" || name == "open_tree" { // these two can work without one
		return c.unjudged(name)
	}
	return c.conclude(c.policy.Unprivileged(name), guard.Violation{Op: guard.Call, Target: name})
}
