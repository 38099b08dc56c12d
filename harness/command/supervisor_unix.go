//go:build unix

package command

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
)

const (
	// A child that is just exiting when its parent does is no leftover.
	settleTime = 100 * time.Millisecond
	killTime   = 5 * time.Second
)

func init() { reexec.Play(supervisorRole, supervise) }

type supervisor struct {
	request
	program int
	// findings adds what the guard has seen. It is nil without a monitor.
	findings func(*Result)

	exited chan syscall.WaitStatus
	empty  chan struct{}
	stop   chan string // with the failure, if it is one

	mu      sync.Mutex
	reports *gob.Encoder
}

func supervise([]string) (int, error) {
	line := os.NewFile(lineFD, "line")
	s := &supervisor{
		exited: make(chan syscall.WaitStatus, 1), empty: make(chan struct{}), stop: make(chan string, 1),
		reports: gob.NewEncoder(line),
	}
	keepDescriptors()
	// Handled, not ignored: the program would inherit an ignored signal.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	orders := gob.NewDecoder(line)
	if orders.Decode(&s.request) != nil {
		return 1, nil // the caller has died already
	}
	s.Tag.Tree(os.Getpid()).ApplyToSelf()
	if err := s.launch(); err != nil {
		if s.program != 0 {
			_ = syscall.Kill(s.program, syscall.SIGKILL)
			_, _ = syscall.Wait4(s.program, nil, 0, nil)
		}
		s.report(report{Refused: err.Error()})
		s.report(report{Final: true, Result: &Result{Code: 1}})
		return 1, nil
	}
	go s.reap()
	go s.obey(orders)
	s.report(report{Started: s.program})
	result := s.wait(signals)
	s.report(report{Final: true, Result: s.withFindings(result)})
	return 0, nil
}

func (s *supervisor) report(r report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.reports.Encode(r) // obey learns of a dead caller
}

func (s *supervisor) withFindings(r Result) *Result {
	if s.findings != nil {
		s.findings(&r)
	}
	return &r
}

func (s *supervisor) askStop(failure string) {
	select {
	case s.stop <- failure:
	default:
	}
}

// launch starts the program from the main thread, to whose life Linux ties a child.
func (s *supervisor) launch() (err error) {
	if !s.Portable {
		if err := adoptOrphans(); err != nil {
			return err
		}
	}
	if s.Policy != nil && (s.Guard.Level == guard.Kernel || s.Guard.Level == guard.Landlock) {
		return s.launchGuarded()
	}
	if s.Policy != nil && s.Guard.Level != guard.Env {
		return errors.New("the command has a policy but no guard level; get one from Choose")
	}
	attr := childAttr(s.Portable)
	if u := s.User; u != nil {
		attr.Credential = &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
		for _, group := range u.Groups {
			attr.Credential.Groups = append(attr.Credential.Groups, uint32(group))
		}
	}
	s.program, err = syscall.ForkExec(s.Path, s.Args, &syscall.ProcAttr{Env: s.Env, Files: []uintptr{0, 1, 2}, Sys: attr})
	return explainExec(err)
}

func explainExec(err error) error {
	switch {
	case errors.Is(err, unix.ENOENT):
		return fmt.Errorf("%w: its interpreter or loader is missing", err)
	case errors.Is(err, unix.ENOEXEC):
		return fmt.Errorf("%w: it is for another system, or a script with no #! line", err)
	}
	return err
}

func (s *supervisor) obey(orders *gob.Decoder) {
	for {
		var o order
		switch {
		case orders.Decode(&o) != nil:
			s.askStop("")
			return
		case o.Stop:
			s.askStop("")
		case o.Report:
			s.report(report{Result: s.withFindings(Result{})})
		case o.Sockets:
			s.report(report{Result: &Result{}, Sockets: heldSockets(s.User)})
		case o.Signal != 0:
			s.mu.Lock()
			if s.exited != nil && len(s.exited) == 0 {
				_ = syscall.Kill(s.program, o.Signal)
			}
			s.mu.Unlock()
		}
	}
}

// reap collects every child. A subreaper has none left only when the whole tree is gone.
func (s *supervisor) reap() {
	exited := s.exited
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, waitAll, nil)
		if pid == s.program {
			exited <- status
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	for s.byGroup() && syscall.Kill(-s.program, 0) == nil {
		time.Sleep(10 * time.Millisecond)
	}
	close(s.empty)
}

func (s *supervisor) byGroup() bool { return s.Portable || !hasSubreaper }

// wait sees the tree to its end.
func (s *supervisor) wait(signals <-chan os.Signal) (r Result) {
	var settled <-chan time.Time
	var empty <-chan struct{}
	var programEnding bool
	for ending := false; !ending; {
		select {
		case status := <-s.exited:
			s.mu.Lock()
			s.exited = nil
			s.mu.Unlock()
			if r.setStatus(status); s.endsTree(r) {
				settled = time.After(settleTime)
			}
			empty = s.empty
		case <-empty:
			return r
		case <-settled:
			r.Leftovers, ending = s.members(), true
		case r.Failure = <-s.stop:
			// A crash reaches a client, and so brings the stop, before it can be waited for.
			programEnding = !s.byGroup() && s.exited != nil && exiting(s.program)
			r.Stopped, ending = settled == nil && (s.byGroup() || !allExiting()), true
		case sig := <-signals:
			r.Failure, ending = fmt.Sprintf("the supervisor got the signal %q", sig), true
		}
	}
	if !s.end() {
		r.Failure = fmt.Sprintf("processes outlived KILL: %q", s.members())
	}
	select {
	case status := <-s.exited:
		r.setStatus(status)
	default:
	}
	if programEnding && s.endsTree(r) {
		r.Stopped = false
	}
	return r
}

// endsTree reports whether the program's end is the tree's, and not a launcher's.
func (s *supervisor) endsTree(r Result) bool { return !s.Daemon || r.Code != 0 }

// end gives the tree its signal, its grace and then KILL, again and again as it may be forking.
func (s *supervisor) end() bool {
	s.signalAll(s.StopSignal, syscall.SIGCONT)
	pause := s.StopGrace
	for deadline := time.Now().Add(s.StopGrace + killTime); time.Now().Before(deadline); pause = 5 * time.Millisecond {
		select {
		case <-s.empty:
			return true
		case <-time.After(pause):
			s.signalAll(syscall.SIGKILL)
		}
	}
	return false
}

func (s *supervisor) signalAll(signals ...syscall.Signal) {
	targets := []int{-s.program}
	if !s.byGroup() {
		targets = descendants()
	}
	for _, pid := range targets {
		for _, sig := range signals {
			_ = syscall.Kill(pid, sig) // it may have just exited
		}
	}
}

func (s *supervisor) members() []string {
	if s.byGroup() {
		return []string{fmt.Sprintf("process group %d", s.program)}
	}
	return commandLines(descendants())
}
