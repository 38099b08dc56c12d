package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// Supervised is the real Runner.
var Supervised Runner = supervised{}

type supervised struct {
	// portable holds a tree by its process group alone, as on macOS.
	portable bool
	spare    *spare
}

func (s supervised) Start(ctx context.Context, cmd Cmd) (Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	path, err := cmd.program()
	if err != nil {
		return nil, err
	}
	if cmd.StopSignal == 0 {
		cmd.StopSignal = syscall.SIGTERM
	}
	if cmd.StopGrace <= 0 {
		cmd.StopGrace = 3 * time.Second
	}
	var p Process
	if cmd.Detached {
		p, err = detach(path, cmd)
	} else {
		p, err = s.start(ctx, path, cmd)
	}
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Args[0], err)
	}
	return p, nil
}

// program checks a command, and finds its executable.
func (cmd Cmd) program() (string, error) {
	if len(cmd.Args) == 0 {
		return "", errors.New("the command is empty")
	}
	if slices.ContainsFunc(slices.Concat(cmd.Args, cmd.Env), func(word string) bool { return strings.ContainsRune(word, 0) }) {
		return "", fmt.Errorf("start %s: an argument or variable holds a zero byte", cmd.Args[0])
	}
	dir, err := fspath.WorkDir(cmd.Dir)
	if err != nil {
		return "", fmt.Errorf("start %s: its working folder: %w", cmd.Args[0], err)
	}
	var path string
	for _, entry := range cmd.Env {
		if name, value, _ := strings.Cut(entry, "="); name == "PATH" || name == "Path" {
			path = value
		}
	}
	return fspath.LookPath(cmd.Args[0], path, dir)
}

// plain prepares one process with a command's folder and files.
func plain(path string, args, env []string, cmd Cmd) *exec.Cmd {
	// A nil Env would inherit the caller's.
	c := &exec.Cmd{Path: path, Args: args, Dir: cmd.Dir, Env: append([]string{}, env...)}
	if cmd.Stdin != nil {
		c.Stdin = cmd.Stdin
	}
	if cmd.Stdout != nil {
		c.Stdout = cmd.Stdout
	}
	if cmd.Stderr != nil {
		c.Stderr = cmd.Stderr
	}
	return c
}

// single is a process without a supervisor.
type single struct {
	process *os.Process
	done    chan struct{}
	mu      sync.Mutex
	result  Result
}

func detach(path string, cmd Cmd) (Process, error) {
	c := plain(path, cmd.Args, cmd.Env, cmd)
	c.SysProcAttr = ownSession()
	if err := c.Start(); err != nil {
		return nil, err
	}
	p := &single{process: c.Process, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		err := c.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		if c.ProcessState == nil {
			p.result.Failure = err.Error()
		} else if status, ok := c.ProcessState.Sys().(syscall.WaitStatus); ok {
			p.result.setStatus(status)
		}
	}()
	return p, nil
}

func (p *single) PID() int                  { return p.process.Pid }
func (p *single) Done() <-chan struct{}     { return p.done }
func (p *single) Signal(sig syscall.Signal) { _ = p.process.Signal(sig) }

func (p *single) Stop() {
	p.mu.Lock()
	if p.process.Kill() == nil {
		p.result.Stopped = true
	}
	p.mu.Unlock()
	<-p.done
}

func (p *single) Result() Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.result
}

func (r *Result) setStatus(status syscall.WaitStatus) {
	if r.Code = status.ExitStatus(); status.Signaled() {
		r.Code, r.Signal = 128+int(status.Signal()), status.Signal()
	}
}
