package seccomp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id       uint64
	tid, _   uint32
	nr, arch uint32
	_        uint64
	args     [6]uint64
}

// A listener is the descriptor on which the kernel delivers trapped calls.
type listener int

func (l listener) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(arg))
	return errno
}

// wakeOnSameCPU sets whether the kernel, from 6.6, wakes the monitor and the caller on each other's processor.
func (l listener) wakeOnSameCPU(on bool) {
	var flags uintptr
	if on {
		flags = unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP
	}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, flags)
}

// receive waits for a call. It returns io.EOF once the tree is gone; older kernels keep waiting instead.
func (l listener) receive(n *notification) error {
	for {
		*n = notification{}
		switch errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)); errno {
		case 0:
			return nil
		case unix.EINTR:
		case unix.ENOENT: // the caller was interrupted, or there is none left
			if l.poll(0)&unix.POLLHUP != 0 {
				return io.EOF
			}
		default:
			return fmt.Errorf("receive a system call: %w", errno)
		}
	}
}

// stillWaits reports whether a call is still waiting for its answer.
func (l listener) stillWaits(id uint64) bool {
	const idValid = 0x80082102 // the request's first number, which all kernels know
	for {
		if errno := l.ioctl(idValid, unsafe.Pointer(&id)); errno != unix.EINTR {
			return errno == 0
		}
	}
}

// handOver gives the caller a copy of a descriptor, which is closed on exec. That needs Linux 5.9.
func (l listener) handOver(id uint64, fd int) (theirs int, _ unix.Errno) {
	request := struct {
		id                        uint64
		_, source, _, closeOnExec uint32
	}{id: id, source: uint32(fd), closeOnExec: unix.O_CLOEXEC}
	for {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), unix.SECCOMP_IOCTL_NOTIF_ADDFD,
			uintptr(unsafe.Pointer(&request)))
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

// A reply says what becomes of a call. The zero value lets the kernel carry it out.
type reply struct {
	refusal unix.Errno
	// done makes the call return value instead.
	done  bool
	value int64
}

// answer does nothing if the call no longer waits.
func (l listener) answer(id uint64, r reply) error {
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: id, value: r.value, errno: -int32(r.refusal)}
	if r == (reply{}) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	for {
		switch errno := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)); errno {
		case 0, unix.ENOENT:
			return nil
		case unix.EINTR:
		default:
			return fmt.Errorf("answer a system call: %w", errno)
		}
	}
}

// poll returns the listener's events, waiting for one for some milliseconds at most.
func (l listener) poll(milliseconds int) int16 {
	fds := []unix.PollFd{{Fd: int32(l), Events: unix.POLLIN}}
	_, _ = unix.Poll(fds, milliseconds) // after an error there are no events
	return fds[0].Revents
}

// The kernel wakes every waiting worker for each call, so a spare worker slows a program that has one thread.
// Workers are therefore added only while calls are queueing, and leave when calls have stopped overlapping.
const (
	maxWorkers = 32
	// checkQueueEvery is how many calls a worker answers between looks at the queue.
	checkQueueEvery = 16
	// retireAfter is how many calls in a row a worker answers alone before it leaves the work to another.
	retireAfter = 32
	// yieldEvery keeps a worker below the 10 ms after which Go's runtime steps in. The runtime then polls every
	// 20 microseconds for a while, which costs a fifth as much as the answers do.
	yieldEvery = 4 * time.Millisecond
)

func workerLimit() int { return min(runtime.NumCPU(), maxWorkers) }

// workers counts the threads that answer calls.
type workers struct {
	listener      listener
	limit         int32
	running, busy atomic.Int32
	// calls counts all calls, and inARow those since two threads last took turns.
	calls, inARow atomic.Uint32
	// calledAt holds the count at each thread's latest call. Threads whose ids collide share a place.
	calledAt [256]atomic.Uint32
	sameCPU  atomic.Bool
}

// noteCaller chooses how threads are woken. Staying on one processor halves the cost of a call for a thread that calls
// alone. But it gathers threads that call in turn on that processor, and leaves the others idle.
// A thread that is new, or has long been silent, takes no turn: every program starts with a run of calls of its own.
func (w *workers) noteCaller(tid uint32) {
	const aloneAfter, turnWithin = 32, 48
	now := w.calls.Add(1)
	if since := now - w.calledAt[int(tid)%len(w.calledAt)].Swap(now); since > 1 && since < turnWithin {
		w.inARow.Store(0)
	}
	if alone := w.inARow.Add(1) > aloneAfter; w.sameCPU.Swap(alone) != alone {
		w.listener.wakeOnSameCPU(alone)
	}
}

// serve starts the first worker, and returns once it runs.
func (m *monitor) serve(l listener) error {
	m.workers.listener, m.workers.limit = l, int32(workerLimit())
	return <-m.addWorker()
}

// addWorker starts a worker, unless there are enough. The channel says whether it could start.
func (m *monitor) addWorker() <-chan error {
	w, started := &m.workers, make(chan error, 1)
	if n := w.running.Load(); n >= w.limit || !w.running.CompareAndSwap(n, n+1) {
		return nil
	}
	start := backend.OnOwnThread
	if m.User == nil {
		start = func(f func()) { go f() } // it changes nothing of its thread, and so can yield cheaply
	}
	start(func() {
		err := actAs(m.User)
		started <- err
		if err == nil {
			err = m.work()
			if err == nil {
				return // it has retired, and counted that
			} else if !errors.Is(err, io.EOF) {
				m.OnFailure(err)
			}
		}
		if w.running.Add(-1) == 0 {
			unix.Close(int(w.listener)) // from here on, every trapped call fails
		}
	})
	return started
}

// work answers calls. It returns nil if another worker can do that alone, and io.EOF when the tree is gone.
func (m *monitor) work() error {
	w := &m.workers
	var n notification
	yielded := time.Now()
	for calls, alone := 1, 0; ; calls++ {
		if err := w.listener.receive(&n); err != nil {
			return err
		}
		w.noteCaller(n.tid)
		alone++
		if w.busy.Add(1) > 1 {
			alone = 0
		}
		if calls%checkQueueEvery == 0 && w.running.Load() < w.limit && w.listener.poll(0)&unix.POLLIN != 0 {
			alone = 0
			m.addWorker()
		}
		r := m.judge(&n)
		w.busy.Add(-1)
		if err := w.listener.answer(n.id, r); err != nil {
			return err
		}
		if int(n.nr) == unix.SYS_LISTEN && r.refusal == 0 {
			m.OnListen()
		}
		if time.Since(yielded) > yieldEvery {
			runtime.Gosched()
			yielded = time.Now()
		}
		if count := w.running.Load(); alone > retireAfter && count > 1 && w.running.CompareAndSwap(count, count-1) {
			return nil
		}
	}
}

// actAs gives this thread the program's account, so that it sees files as the program does and may read its memory.
// It keeps CAP_SYS_PTRACE if it has that, because the trial had it too and Yama may demand it.
func actAs(u *backend.User) error {
	if u == nil {
		return nil
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var caps [2]unix.CapUserData
	// Package syscall would change the user of every thread.
	setIDs := func(call uintptr, id int) error {
		if _, _, errno := unix.RawSyscall(call, uintptr(id), uintptr(id), uintptr(id)); errno != 0 {
			return errno
		}
		return nil
	}
	err := cmp.Or(
		unix.Capget(&header, &caps[0]), unix.Prctl(unix.PR_SET_KEEPCAPS, 1, 0, 0, 0),
		unix.Setgroups(u.Groups), setIDs(unix.SYS_SETRESGID, u.GID), setIDs(unix.SYS_SETRESUID, u.UID),
	)
	if err == nil && u.UID != 0 {
		kept := caps[0].Effective & (1 << unix.CAP_SYS_PTRACE)
		caps = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
		err = unix.Capset(&header, &caps[0])
	}
	if err != nil {
		return fmt.Errorf("become user %d: %w", u.UID, err)
	}
	return nil
}
