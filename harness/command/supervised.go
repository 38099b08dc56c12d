package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
			OwnGroup:   cmd.OwnGroup || cmd.Policy == nil,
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

// process gives a supervisor's tree the types of this package.
type process struct{ supervisor.Process }

func (p process) passCtrlC() {
	if client, ok := p.Process.(interface{ PassCtrlC() }); ok {
		client.PassCtrlC()
	}
}

// StopWith is Stop with another stop signal, where the system has signals and sig is not 0.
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
	}
}
