package enforce

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/gostack"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// Monitor judges the calls of one process tree.
type Monitor struct {
	// OnListen, if set before Serve, hears of each listen once it is let through.
	OnListen func()

	policy   *guard.Policy
	handlers map[int]handler
	program  int      // the tree's first process
	stdio    []string // where its standard files lead
	heard    func(guard.Violation)

	mu         sync.Mutex
	ledger     ledger
	sockets    sockets
	family     family
	made       map[string]bool  // the missing parents of allowed folders
	wanted     []string         // the folders refused to os.MkdirAll
	copies     map[version]bool // of the test binary
	multipath  map[attempt]int  // refused listeners that are yet to fall back
	stackLooks int
	binaries   gostack.Cache
	environs   proc.Environs
}

type handler struct {
	group Traps
	judge func(*call) unix.Errno
}

// call is one trapped system call, whose thread waits for the answer.
type call struct {
	*Monitor
	tid  int
	args [6]uint64
	mem  proc.Memory
}

func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

// TrapsOf says which calls a policy needs to see.
func TrapsOf(p *guard.Policy) Traps {
	switch {
	case p.Test && (p.Lease || len(p.LeasedTests) > 0):
		return trapLooks | trapExec | trapSocketNames
	case p.Test:
		return trapLooks | trapExec
	case slices.ContainsFunc(p.Hidden, fspath.Exists):
		return trapLooks // or a file would be found, and then not open
	}
	return 0
}

// NewMonitor prepares to judge the tree of a child of this process, which has
// this process's standard files. Heard gets each distinct violation at once.
func NewMonitor(p *guard.Policy, child int, heard func(guard.Violation)) *Monitor {
	return &Monitor{
		policy: p, handlers: handlers(), program: child, stdio: stdio(), heard: heard,
		made: map[string]bool{}, copies: map[version]bool{}, multipath: map[attempt]int{},
		binaries: gostack.Cache{}, environs: proc.Environs{},
	}
}

func stdio() (paths []string) {
	for fd := range 3 {
		if path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)); err == nil && path[0] == '/' {
			paths = append(paths, path)
		}
	}
	return paths
}

// Serve answers calls until the tree is gone. After an error, its calls hang.
func (m *Monitor) Serve(fd int) error {
	l := listener(fd)
	l.runBeside()
	var n notification
	c := &call{Monitor: m}
	for {
		if err := l.receive(&n); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.tid, c.args, c.mem = int(n.tid), n.args, proc.Memory(n.tid)
		m.mu.Lock()
		var refusal unix.Errno
		if h, known := m.handlers[int(n.nr)]; known && n.arch == auditArch {
			refusal = h.judge(c)
		} else {
			refusal = c.unjudged("another-architecture")
		}
		m.mu.Unlock()
		if err := l.answer(n.id, refusal); err != nil {
			return err
		}
		if int(n.nr) == unix.SYS_LISTEN && refusal == 0 && m.OnListen != nil {
			m.OnListen()
		}
	}
}

// Findings is what the monitor has seen.
type Findings struct {
	Violations []guard.Violation
	Omitted    int
	Touched    map[string]bool
	External   bool
}

// Findings includes every call that has been answered, and the one being judged.
func (m *Monitor) Findings() Findings {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger.findings()
}

// settle carries out a verdict.
func (c *call) settle(v guard.Verdict, tried guard.Violation) unix.Errno {
	c.ledger.external = c.ledger.external || v.External
	if v.Reason == "" {
		return v.Errno
	}
	// What was read of a process as it died may be wrong, and its call will never run.
	if v.Reason != guard.ReasonHome && c.executable() == "" && c.dying() {
		return v.Errno
	}
	tried.Reason, tried.Advice, tried.Fix.Program = v.Reason, v.Detail, v.Wanted
	if first := c.ledger.add(tried, c.blame); first != nil {
		c.heard(*first)
	}
	return v.Errno
}

// dying tells a process that has let go of its memory from one that hides it.
func (c *call) dying() bool { return proc.Field(c.tid, "status", "VmSize") == "" }

func (c *call) executable() string {
	path, _ := os.Readlink(proc.Path(c.tid, "exe"))
	return path
}

func (c *call) unjudged(name string) unix.Errno {
	return c.settle(c.policy.Unjudged(name), guard.Violation{Op: guard.Call, Target: name})
}

// unreadable answers a call whose arguments could not be had.
func (c *call) unreadable(err error) unix.Errno {
	var errno unix.Errno
	errors.As(err, &errno)
	switch errno {
	case unix.EFAULT, unix.ENAMETOOLONG, unix.E2BIG, unix.EBADF, unix.ENOTDIR, unix.ESRCH:
		return errno // as the kernel would say
	}
	return c.unjudged("unreadable-arguments")
}
