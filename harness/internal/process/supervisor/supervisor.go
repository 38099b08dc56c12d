// Package supervisor starts a program, and makes sure that it ends together with every process that it starts. Those
// processes are its tree.
//
// On Unix a [Tree] does that work in the calling process, which must have no other children. [Start] runs a Tree in a
// copy of the binary, so any program can use it and the tree also ends when that program is killed. On Windows a job
// object does the same without a copy.
//
// It may import guard, and the packages in enforce and process.
package supervisor

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/choose"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
)

// Config describes a program to start. The fields are explained at command.Cmd.
type Config struct {
	// Path is the executable, and Args starts with the name that it is given.
	Path      string
	Args, Env []string
	Dir       string

	StopSignal    syscall.Signal
	StopGrace     time.Duration
	StopsChildren bool
	Daemon        bool
	Terminal      bool
	OwnGroup      bool
	// FollowCaller stops the tree while the caller is stopped. Start sets it.
	FollowCaller bool
	// GroupOnly finds the tree by its process group alone. macOS has no other way; this lets tests cover it on Linux.
	GroupOnly bool

	User   *backend.User
	Policy *decision.Policy
	Guard  guard.Status
	Tag    proc.Tag
}

// Command is a Config with the parts that cannot be sent to another process as data.
type Command struct {
	Config
	// Stdio are the program's standard files. Nil stands for the null device.
	Stdio [3]*os.File
	// Hold is kept open until the tree is gone.
	Hold *os.File
	// OnViolation may be nil.
	OnViolation func(guard.Violation)
}

// Process is a running tree. The methods without a comment are explained at command.Process.
type Process interface {
	PID() int
	Signal(sig syscall.Signal)
	Stop()
	Done() <-chan struct{}
	Result() Result
	// HeldSockets returns the inodes of the tree's sockets, even if it runs under another account.
	HeldSockets() map[uint64]bool
	// Listens delivers when a daemon calls listen. It is nil if the guard's level cannot tell.
	Listens() <-chan struct{}
}

// Result is how a tree ended. The fields are explained at command.Result.
type Result struct {
	Code      int
	Signal    syscall.Signal
	Stopped   bool
	Leftovers []string
	Failure   string
	backend.Findings
}

func (r *Result) setStatus(status syscall.WaitStatus) {
	r.Code = status.ExitStatus()
	if status.Signaled() {
		r.Code, r.Signal = 128+int(status.Signal()), status.Signal()
	}
}

// endGuard ends the guard. Its failure becomes the result's, unless the tree has already failed or was stopped.
func (r *Result) endGuard(recorder backend.Recorder) {
	if err := recorder.End(); err != nil && r.Failure == "" && !r.Stopped {
		r.Failure = "the guard failed: " + err.Error()
	}
}

// guardConfig returns the settings for the command's back end.
func (c Command) guardConfig() backend.Config {
	if c.OnViolation == nil {
		c.OnViolation = func(guard.Violation) {}
	}
	return backend.Config{Policy: c.Policy, Status: c.Guard, User: c.User, Stdio: c.Stdio, OnViolation: c.OnViolation}
}

// backend returns the back end that guards the program.
func (c Config) backend() (backend.Backend, error) {
	if c.Policy == nil {
		return backend.Env{}, nil
	}
	return choose.Backend(c.Guard.Level)
}

// listenChannel returns the channel for Process.Listens.
func (c Config) listenChannel() chan struct{} {
	if !c.Daemon || c.Policy == nil || !c.Guard.Can().ReportListens {
		return nil
	}
	return make(chan struct{}, 1)
}

// offer sends a value unless the channel is full or nil.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// noSockets completes a Process that knows nothing about its sockets.
type noSockets struct{}

func (noSockets) HeldSockets() map[uint64]bool { return nil }
func (noSockets) Listens() <-chan struct{}     { return nil }

// Detach starts one process without supervision, so that it outlives the caller. Stop kills it.
func Detach(c Command) (Process, error) {
	cmd := c.execCmd()
	cmd.SysProcAttr = ownSession()
	ProtectBatchArguments(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &detached{process: cmd.Process, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		err := cmd.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		if cmd.ProcessState == nil {
			p.result.Failure = err.Error()
		} else if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok {
			p.result.setStatus(status)
		}
	}()
	return p, nil
}

// execCmd prepares a plain process with the command's arguments, environment, directory and files.
func (c Command) execCmd() *exec.Cmd {
	// A nil Env would inherit the caller's.
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Dir: c.Dir, Env: append([]string{}, c.Env...)}
	if c.Stdio[0] != nil {
		cmd.Stdin = c.Stdio[0]
	}
	if c.Stdio[1] != nil {
		cmd.Stdout = c.Stdio[1]
	}
	if c.Stdio[2] != nil {
		cmd.Stderr = c.Stdio[2]
	}
	return cmd
}

type detached struct {
	noSockets
	process *os.Process
	done    chan struct{}
	mu      sync.Mutex
	result  Result
}

func (p *detached) PID() int                  { return p.process.Pid }
func (p *detached) Done() <-chan struct{}     { return p.done }
func (p *detached) Signal(sig syscall.Signal) { _ = p.process.Signal(sig) }

func (p *detached) Stop() {
	p.mu.Lock()
	if p.process.Kill() == nil {
		p.result.Stopped = true
	}
	p.mu.Unlock()
	<-p.done
}

func (p *detached) Result() Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.result
}
