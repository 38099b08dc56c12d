package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/supervisor"
)

// Run starts a command and waits until its tree is gone. If the context ends first, it stops the tree and returns the
// context's cause. The Result says how the program itself ended. A nil Runner means Supervised.
func Run(ctx context.Context, runner Runner, cmd Cmd) (Result, error) {
	if runner == nil {
		runner = Supervised
	}
	p, err := runner.Start(ctx, cmd)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-p.Done():
		return p.Result(), nil
	case <-ctx.Done():
		awaitOwnCleanUp(p, cmd, context.Cause(ctx))
		p.Stop()
		return p.Result(), context.Cause(ctx)
	}
}

// awaitOwnCleanUp passes Ctrl-C to a program on the terminal, and waits for up to the grace period. Sending the stop
// signal at once would interrupt the clean-up that the program has just begun.
func awaitOwnCleanUp(p Process, cmd Cmd, cause error) {
	var interrupt interface{ MayBeCtrlC() bool }
	if cmd.Terminal && errors.As(cause, &interrupt) && interrupt.MayBeCtrlC() && supervisor.HasTerminal() {
		if own, ok := p.(process); ok {
			own.passCtrlC()
		}
		select {
		case <-p.Done():
		case <-time.After(cmd.stopGrace()):
		}
	}
}

// Output runs a command and returns the first 16 MiB of its standard output.
// Anything but an exit with 0 is an error that quotes its standard error.
func Output(ctx context.Context, runner Runner, cmd Cmd) ([]byte, error) {
	stdout, output, err := capture(16 << 20)
	if err != nil {
		return nil, err
	}
	stderr, complaints, err := capture(8 << 10)
	if err != nil {
		output()
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	result, err := Run(ctx, runner, cmd)
	out, complaint := output(), strings.TrimSpace(string(complaints()))
	if err != nil || result.Err() == nil {
		return out, err
	}
	if complaint != "" {
		complaint = ": " + complaint
	}
	return out, fmt.Errorf("%s: %w%s", strings.Join(cmd.Args, " "), result.Err(), complaint)
}

// capture returns the write end of a pipe, and a function that closes the pipe and returns what was written to it.
func capture(limit int64) (*os.File, func() []byte, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, fmt.Errorf("make a pipe: %w", err)
	}
	read := make(chan []byte, 1)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(r, limit))
		_, _ = io.Copy(io.Discard, r)
		read <- data
	}()
	return w, func() []byte {
		w.Close()
		defer r.Close()
		// Outside Linux a daemon can escape the supervisor and keep the pipe open.
		_ = r.SetReadDeadline(time.Now().Add(5 * time.Second))
		return <-read
	}, nil
}

// Supervised is the real Runner.
var Supervised Runner = supervised{}

type supervised struct {
	// groupOnly finds a tree by its process group alone, as on macOS.
	groupOnly bool
	inProcess bool
	spare     *supervisor.Spare
}

// Standby starts a supervisor after a delay, for the next command that the returned Runner gets. Dismiss ends it if
// there was no such command. terminal is the Terminal of that command.
func (s supervised) Standby(terminal bool, delay time.Duration) (_ Runner, dismiss func()) {
	s.spare = supervisor.NewSpare(terminal, delay)
	return s, s.spare.Dismiss
}

// InProcess returns a Runner that supervises from within this process. See supervisor.StartHere for who may use it.
func (s supervised) InProcess() Runner {
	s.inProcess = true
	return s
}

func (s supervised) Start(ctx context.Context, cmd Cmd) (Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	c, err := cmd.resolve()
	if err != nil {
		return nil, err
	}
	c.GroupOnly = s.groupOnly
	var p supervisor.Process
	switch {
	case cmd.Detached:
		p, err = supervisor.Detach(c)
	case s.inProcess:
		p, err = supervisor.StartHere(ctx, c)
	default:
		p, err = supervisor.Start(ctx, c, s.spare)
	}
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Args[0], err)
	}
	return process{p}, nil
}

// resolve checks a command, fills in its defaults and finds its executable.
func (cmd Cmd) resolve() (c supervisor.Command, err error) {
	if len(cmd.Args) == 0 {
		return c, errors.New("the command is empty")
	}
	if strings.ContainsRune(strings.Join(slices.Concat(cmd.Args, cmd.Env), ""), 0) {
		return c, fmt.Errorf("start %s: an argument or variable holds a zero byte", cmd.Args[0])
	}
	c = supervisor.Command{
		Config: supervisor.Config{
			Args: cmd.Args, Env: cmd.Env, Daemon: cmd.Daemon, Terminal: cmd.Terminal, Tag: proc.Tag(cmd.Tag),
			OwnGroup: cmd.OwnGroup || cmd.Policy == nil, StopsChildren: cmd.StopsChildren,
			StopSignal: cmp.Or(cmd.StopSignal, syscall.SIGTERM),
			StopGrace:  cmd.stopGrace(),
			User:       (*backend.User)(cmd.User), Policy: cmd.Policy, Guard: cmd.Guard,
		},
		Stdio: [3]*os.File{cmd.Stdin, cmd.Stdout, cmd.Stderr}, Hold: cmd.Hold, OnViolation: cmd.OnViolation,
	}
	if c.Dir, err = fspath.WorkDir(cmd.Dir); err != nil {
		return c, fmt.Errorf("start %s: its working folder: %w", cmd.Args[0], err)
	}
	var path string
	for _, entry := range cmd.Env {
		if name, value, _ := strings.Cut(entry, "="); name == "PATH" || name == "Path" {
			path = value
		}
	}
	c.Path, err = fspath.LookPath(cmd.Args[0], path, c.Dir)
	return c, err
}

func (cmd Cmd) stopGrace() time.Duration { return cmp.Or(max(cmd.StopGrace, 0), 3*time.Second) }

// process adapts a supervisor's tree to the types of this package.
type process struct{ supervisor.Process }

func (p process) passCtrlC() {
	if client, ok := p.Process.(interface{ PassCtrlC() }); ok {
		client.PassCtrlC()
	}
}

// StopWith is like Stop, but sends sig as the stop signal. It is the same as Stop if sig is 0 or the system has no
// signals.
func (p process) StopWith(sig syscall.Signal) {
	if client, ok := p.Process.(interface{ StopWith(syscall.Signal) }); ok {
		client.StopWith(sig)
	} else {
		p.Stop()
	}
}

func (p process) Result() Result {
	r := p.Process.Result()
	return Result{
		Code: r.Code, Signal: r.Signal, Stopped: r.Stopped, Leftovers: r.Leftovers, Failure: r.Failure,
		Violations: r.Violations, Omitted: r.Omitted, Touched: r.Touched, External: r.External,
		Noted: r.Noted, Ignored: r.Ignored, IgnoredCount: r.IgnoredCount, Looks: r.Looks, Written: r.Written,
		UsedPeers: r.UsedPeers, GoTests: r.GoTests,
	}
}
