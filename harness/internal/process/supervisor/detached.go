package supervisor

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
)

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

// execCmd prepares a plain process with the command's words, variables, directory and files.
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
