//go:build unix

package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

const (
	// settleTime keeps a child that exits just after its parent from counting as left behind.
	settleTime = 100 * time.Millisecond
	// killTime is how long processes get to disappear after KILL.
	killTime = 5 * time.Second
)

// A Tree supervises a program from within this process.
type Tree struct {
	Command
	program  int
	recorder backend.Recorder

	exited chan syscall.WaitStatus // gets the program's status
	empty  chan struct{}           // is closed when no process is left
	stop   chan stopRequest
	done   chan struct{}
	result Result // is set once done is closed

	mu     sync.Mutex
	reaped bool // the program's id may now belong to another process
}

// A stopRequest ends a tree. Its failure becomes the result's, and its signal, if set, replaces the stop signal.
type stopRequest struct {
	failure string
	signal  syscall.Signal
}

// startTree starts a program in this process's working directory, whatever Dir says. The guard calls onListen.
//
// Until the tree is gone, this process must have no other children: it adopts the tree's orphans, and collects the
// status of every child. Descriptors above the standard three are marked close-on-exec.
func startTree(c Command, onListen func()) (*Tree, error) {
	t := &Tree{
		Command: c, exited: make(chan syscall.WaitStatus, 1), stop: make(chan stopRequest, 1),
		empty: make(chan struct{}), done: make(chan struct{}),
	}
	if !t.byGroup() {
		if err := adoptOrphans(); err != nil {
			return nil, err
		}
	}
	if err := t.launch(onListen); err != nil {
		return nil, err
	}
	go t.reap()
	go func() {
		defer close(t.done)
		t.result = t.wait()
		t.result.endGuard(t.recorder)
		shm.SettleAll()
	}()
	return t, nil
}

// PID implements [Process].
func (t *Tree) PID() int { return os.Getpid() }

// Done implements [Process].
func (t *Tree) Done() <-chan struct{} { return t.done }

// Listens implements [Process]. Only the client of a supervisor reports listens.
func (t *Tree) Listens() <-chan struct{} { return nil }

// HeldSockets implements [Process].
func (t *Tree) HeldSockets() map[uint64]bool { return heldSockets(t.User) }

// Signal implements [Process].
func (t *Tree) Signal(sig syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.reaped {
		_ = syscall.Kill(t.program, sig) // it may have just exited
	}
}

// Stop implements [Process].
func (t *Tree) Stop() {
	t.Abort("")
	<-t.done
}

// Abort begins to end the tree, without waiting. A failure other than "" becomes the result's.
func (t *Tree) Abort(failure string) { offer(t.stop, stopRequest{failure: failure}) }

// Result implements [Process].
func (t *Tree) Result() (r Result) {
	select {
	case <-t.done:
		r = t.result
	default:
	}
	r.Findings = t.recorder.Findings()
	return r
}

// reap collects every child. Orphans become children of this process, so it runs out of children only when the whole
// tree is gone.
func (t *Tree) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, waitAll, nil)
		if pid == t.program && !t.reaped {
			t.mu.Lock()
			t.reaped = true
			t.mu.Unlock()
			t.exited <- status
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	for t.byGroup() && syscall.Kill(-t.program, 0) == nil {
		time.Sleep(10 * time.Millisecond)
	}
	close(t.empty)
}

func (t *Tree) byGroup() bool { return t.GroupOnly || !hasSubreaper }

// wait returns when the tree is gone, by itself or because it had to be ended.
func (t *Tree) wait() (r Result) {
	var settled <-chan time.Time
	var empty <-chan struct{} // nil while the program runs
	var wasExiting bool
	signal := t.StopSignal
	for ending := false; !ending; {
		select {
		case status := <-t.exited:
			r.setStatus(status)
			if t.endsTree(r) {
				settled = time.After(settleTime)
			}
			empty = t.empty
		case <-empty:
			return r
		case <-settled:
			r.Leftovers, ending = t.members(), true
		case stop := <-t.stop:
			r.Failure, signal = stop.failure, cmp.Or(stop.signal, signal)
			// A client of the app can notice a crash, and cause this stop, before the crashed program can be waited
			// for. That must still count as a crash.
			wasExiting = !t.byGroup() && empty == nil && proc.Exiting(t.program)
			r.Stopped, ending = r.Failure == "" && settled == nil && (t.byGroup() || !allExiting()), true
		}
	}
	grace := t.StopGrace
	if (t.Daemon || t.StopsChildren) && empty == nil {
		// A server may end its children in its own order. But a shell that waits for a child passes no signal on.
		began, headStart := time.Now(), min(time.Second, grace/3)
		if t.StopsChildren {
			headStart = grace
		}
		t.Signal(signal)
		t.signalAll(syscall.SIGCONT)
		select {
		case status := <-t.exited:
			r.setStatus(status)
		case <-time.After(headStart):
		}
		grace = max(grace-time.Since(began), 0)
	}
	if !t.end(signal, grace) {
		r.Failure = fmt.Sprintf("processes outlived KILL: %q", t.members())
	}
	select {
	case status := <-t.exited:
		r.setStatus(status)
	default:
	}
	if wasExiting && t.endsTree(r) {
		r.Stopped = false
	}
	return r
}

// endsTree reports whether the program's exit ends the tree. It does not if the program only launched a daemon.
func (t *Tree) endsTree(r Result) bool { return !t.Daemon || r.Code != 0 }

// end sends a signal, waits for the grace period, and then sends KILL repeatedly, because the tree may be forking.
func (t *Tree) end(signal syscall.Signal, grace time.Duration) bool {
	t.signalAll(signal, syscall.SIGCONT)
	pause := grace
	deadline := time.Now().Add(grace + killTime)
	for ; time.Now().Before(deadline); pause = 5 * time.Millisecond {
		select {
		case <-t.empty:
			return true
		case <-time.After(pause):
			t.signalAll(syscall.SIGKILL)
		}
	}
	return false
}

func (t *Tree) signalAll(signals ...syscall.Signal) {
	targets := []int{-t.program}
	if !t.byGroup() {
		targets = descendants()
	}
	for _, pid := range targets {
		for _, sig := range signals {
			_ = syscall.Kill(pid, sig) // it may have just exited
		}
	}
}

func (t *Tree) members() []string {
	if t.byGroup() {
		return []string{fmt.Sprintf("process group %d", t.program)}
	}
	return commandLines(descendants())
}

// allExiting reports whether no process of the tree will run again.
func allExiting() bool {
	runs := func(pid int) bool { return !proc.Exiting(pid) }
	// The first walk can miss a daemon that becomes our child during it.
	for range 2 {
		if slices.ContainsFunc(descendants(), runs) {
			return false
		}
	}
	return true
}

// launch starts the program under its guard, from a thread that then waits until the tree is gone. The guard stays
// on that thread, and Linux kills the program if the thread ends.
func (t *Tree) launch(onListen func()) error {
	guarded, err := t.backend()
	if err != nil {
		return err
	}
	config := t.guardConfig()
	config.OnListen = onListen
	config.OnFailure = func(err error) { t.Abort("the guard failed: " + err.Error()) }
	attr := &syscall.ProcAttr{Env: t.Env, Sys: childAttr(t.GroupOnly)}
	attr.Sys.Setpgid = !t.Terminal
	for fd, file := range t.Stdio {
		if file == nil {
			if file, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return err
			}
			defer file.Close()
		}
		config.Stdio[fd], attr.Files = file, append(attr.Files, file.Fd())
	}
	if u := t.User; u != nil {
		attr.Sys.Credential = &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
		for _, group := range u.Groups {
			attr.Sys.Credential.Groups = append(attr.Sys.Credential.Groups, uint32(group))
		}
	}
	closeOnExecFrom(3)

	launched := make(chan error)
	onOwnThread(func() {
		var err error
		t.recorder, err = guarded.Launch(config, func() (err error) {
			t.program, err = syscall.ForkExec(t.Path, t.Args, attr)
			return explainStart(err)
		})
		launched <- err
		if err == nil {
			<-t.done
		}
	})
	return <-launched
}

// explainStart adds the likely cause to the misleading errors that starting a process can give.
func explainStart(err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return fmt.Errorf("%w: its interpreter or loader is missing", err)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%w: it is for another system, or a script with no #! line", err)
	case errors.Is(err, syscall.EBADF):
		// A new child first moves its descriptors above the highest one, which may be past the limit.
		return syscall.EMFILE
	}
	return err
}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// ProtectBatchArguments does nothing, because only Windows has batch files.
func ProtectBatchArguments(*exec.Cmd) {}
