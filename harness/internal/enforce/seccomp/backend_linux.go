package seccomp

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/judge"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/landlock"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
)

// Backend blocks and reports every violation, in any program.
type Backend struct{}

// Level implements [backend.Backend].
func (Backend) Level() guard.Level { return guard.Kernel }

// Launch implements [backend.Backend].
func (Backend) Launch(c backend.Config, start func() error) (backend.Recorder, error) {
	m := newMonitor(c)
	if err := m.launch(start); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *monitor) launch(start func() error) error {
	groups, flags := againstInterruptions()
	filter := filterFor(groups | groupsFor(m.Policy) | m.onlyRecorded)
	if err := errors.Join(landlock.Backstop(m.Config), backend.ForbidNewPrivileges()); err != nil {
		return err
	}
	defer keepRuntimeResponsive()()
	// A handler's return may be trapped. So this thread takes signals only for the time of start, as the program
	// inherits its mask.
	dropThreadSignals()
	mask := blockSignals()
	l, err := install(filter, flags)
	if err != nil {
		return err
	}
	if err := m.serve(l); err != nil {
		return err
	}
	closeOnThisThread(l)
	defer blockSignals()
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil); err != nil {
		return err
	}
	return start()
}

// closeOnThisThread keeps the listener from the child that this thread forks. That child makes trapped calls before
// its exec. If the supervisor were killed then, the child's own copy of the listener would keep those calls waiting
// for ever. Without a copy they fail, and the child exits.
//
// The thread gets a descriptor table of its own, so the files that are open now stay open until the thread ends.
func closeOnThisThread(l listener) {
	// Go's runtime uses its poller's descriptors on any thread, so they must exist by now. A timer creates them.
	time.AfterFunc(time.Hour, func() {}).Stop()
	// close_range needs Linux 5.9, and Docker forbids unshare. With neither, the next sweep ends such a child.
	if unix.CloseRange(uint(l), uint(l), unix.CLOSE_RANGE_UNSHARE) != nil && unix.Unshare(unix.CLONE_FILES) == nil {
		unix.Close(int(l))
	}
}

// againstInterruptions chooses how to keep signals from making trapped calls fail. A new kernel has a filter flag for
// that. Otherwise the monitor traps the calls that sigaction_linux.go handles, which needs to read a thread's registers
// and write its memory. A container's profile may forbid both.
func againstInterruptions() (callGroup, uintptr) {
	if takesFlag(restartBeforeReceive) {
		return 0, restartBeforeReceive
	}
	if fspath.Exists("/proc/self/syscall") && judge.ErrnoOf(proc.Memory(self).Write(0, []byte{0})) == unix.EFAULT {
		return trapHandlers, 0
	}
	return 0, 0
}

// caveat returns the warning for a machine on which againstInterruptions finds no protection, or "".
func caveat() string {
	if groups, flags := againstInterruptions(); groups != 0 || flags != 0 {
		return ""
	}
	const effect = "a signal can make a stat or an open fail with EINTR, so that a shell takes a file for missing"
	if !fspath.Exists("/proc/self/syscall") {
		return effect + ", because this kernel has no /proc/PID/syscall"
	}
	return effect + "; allow process_vm_writev in the profile of this container or service"
}

// blockSignals blocks all signals on this thread, and returns the mask that it had.
func blockSignals() (before unix.Sigset_t) {
	var all unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before) // it fails only for bad arguments
	return before
}

// dropThreadSignals removes Go's handlers of the two signals that are sent to the thread that starts a program: the
// runtime's own, and that of the program's exit. A handler could interrupt that thread while it holds one of the
// runtime's locks. Its return would then wait for the monitor, and the monitor for the lock.
//
// By default both are ignored. A supervisor needs neither, because it has no loop without a call to preempt, and it
// waits for its children. Package signal can only set SIG_IGN, which the program would inherit.
func dropThreadSignals() {
	var byDefault action
	for _, signal := range []unix.Signal{unix.SIGURG, unix.SIGCHLD} {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, // it fails only for bad arguments
			uintptr(signal), uintptr(unsafe.Pointer(&byDefault)), 0, unsafe.Sizeof(byDefault.Mask), 0, 0)
	}
}

// keepRuntimeResponsive avoids a deadlock while a filtered thread starts a program. That thread holds one of the
// GOMAXPROCS processors while it waits for the monitor to answer the child's execve. So the monitor needs another
// processor, and no garbage collection may begin, because that would stop the monitor and then wait for the thread.
func keepRuntimeResponsive() (restore func()) {
	// One processor more than there are workers keeps one idle. Without it, the runtime takes away the processor of
	// each worker that waits for a call, and polls for such workers every 20 microseconds.
	if processors := workerLimit() + 1; runtime.GOMAXPROCS(0) < processors {
		runtime.GOMAXPROCS(processors)
	}
	limit, percent := debug.SetMemoryLimit(math.MaxInt64), debug.SetGCPercent(-1)
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}

// trial.works remembers a successful trial for the life of the process. The lock makes the apps of a stack share one
// trial.
var trial struct {
	sync.Mutex
	works, copiesSockets bool
}

// Probe implements [backend.Backend]. It tries all that the monitor relies on, with a thread of this process and a
// child that runs none of the program's code. So no init function can change the result.
func (Backend) Probe(status *guard.Status) error {
	status.LandlockABI, status.Caveat = landlock.ABI(), caveat()
	trial.Lock()
	defer trial.Unlock()
	defer func() { status.RedirectsPorts = trial.works && trial.copiesSockets }()
	switch {
	case trial.works:
		return nil
	case auditArch == 0:
		return unavailable("the guard does not know the system calls of %s", runtime.GOARCH)
	case backend.Nested():
		return unavailable("this run is inside another guarded run, whose guard still holds")
	}
	if _, err := os.Stat("/proc/self/exe"); errors.Is(err, fs.ErrNotExist) {
		return errNoProc
	}
	result := make(chan error, 1)
	backend.OnOwnThread(func() {
		err := reexec.WithIdleChild(func(pid int) error {
			err := tryReadingChild(pid)
			trial.copiesSockets = canCopySockets(pid)
			return err
		})
		if err == nil {
			err = tryNotification()
		}
		result <- err
	})
	err := <-result
	trial.works = err == nil
	return err
}

func unavailable(format string, args ...any) error {
	return &backend.Unavailable{Reason: fmt.Sprintf(format, args...)}
}

var errNoProc = unavailable("/proc is missing, or belongs to another process namespace")

// tryReadingChild checks that a child's /proc directory and memory can be read.
func tryReadingChild(pid int) error {
	status, err := os.ReadFile(proc.Path(pid, "status"))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case !strings.Contains(string(status), "\nPPid:\t"+strconv.Itoa(os.Getpid())+"\n"):
		return errNoProc
	}
	err = readSeparateMemory(pid)
	switch judge.ErrnoOf(err) {
	case 0, unix.EFAULT:
		return nil
	case unix.EPERM, unix.EACCES, unix.ENOSYS:
		scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
		if n, _ := strconv.Atoi(strings.TrimSpace(string(scope))); n > 1 {
			return unavailable("a child's memory cannot be read, as kernel.yama.ptrace_scope is %d; set it to 1", n)
		}
		return unavailable("a child's memory cannot be read (%v); allow process_vm_readv in the seccomp, "+
			"AppArmor or SELinux profile of this container or service", err)
	}
	return fmt.Errorf("read the memory of a trial process: %w", err)
}

// readSeparateMemory reads a word of a new child. The address may not be mapped, but the kernel checks the permission
// first. Until the child's execve has got far enough it shares our memory, which may be read without permission.
func readSeparateMemory(pid int) error {
	value := 0x5c5c_5c5c<<32 | uint64(pid)
	var pinner runtime.Pinner // so that it lies on the heap, and stays where it is
	pinner.Pin(&value)
	defer pinner.Unpin()
	for {
		word, err := proc.Memory(pid).Word(uint64(uintptr(unsafe.Pointer(&value))))
		if err != nil || word != value {
			return err
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// tryNotification filters this thread, makes a trapped call, and has another goroutine let that call continue.
func tryNotification() error {
	if err := backend.ForbidNewPrivileges(); err != nil {
		return explainRefusal(err)
	}
	l, err := install([]bpf.Instruction{load(0), bpf.JumpIf{Val: unix.SYS_GETPGID, SkipFalse: 1}, notify, allow}, 0)
	if err != nil {
		return explainRefusal(err)
	}
	var returned atomic.Bool
	answered := make(chan error, 1)
	go func() {
		defer unix.Close(int(l)) // this also ends the call if it was not answered
		answered <- continueOneCall(l, &returned)
	}()
	// Not unix.Getpgid, which would keep the other goroutine from running at GOMAXPROCS=1.
	_, _, _ = unix.Syscall(unix.SYS_GETPGID, 0, 0, 0)
	returned.Store(true)
	return <-answered
}

func continueOneCall(l listener, returned *atomic.Bool) error {
	for l.poll(100)&unix.POLLIN == 0 {
		if returned.Load() {
			return unavailable("the kernel delivers no seccomp notification")
		}
	}
	var n notification
	err := l.receive(&n)
	if err == nil {
		err = l.answer(n.id, reply{})
	}
	return explainRefusal(err)
}

// explainRefusal tells a kernel or a container that does not offer notifications from any other failure.
func explainRefusal(err error) error {
	switch judge.ErrnoOf(err) {
	case unix.EBUSY:
		const occupied = "another seccomp listener already watches this process"
		if release, _ := os.ReadFile("/proc/sys/kernel/osrelease"); strings.Contains(string(release), "microsoft") {
			return unavailable("%s, as WSL's does in mirrored mode; set networkingMode=nat in .wslconfig", occupied)
		}
		return unavailable(occupied)
	case unix.EINVAL, unix.ENOSYS, unix.ENOTTY, unix.EOPNOTSUPP:
		return unavailable("this kernel cannot let a trapped call continue (%v); that needs Linux 5.5", err)
	case unix.EPERM, unix.EACCES:
		return unavailable("%v; allow seccomp in the profile of this container or service", err)
	}
	return err
}
