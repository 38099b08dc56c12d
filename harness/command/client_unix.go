//go:build unix

package command

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
)

// patience is how long a supervisor may stay silent, beyond any grace, before it counts as stuck.
const patience = 10 * time.Second

// tree is the caller's side of a supervisor.
type tree struct {
	cmd        Cmd
	supervisor *exec.Cmd
	tag        proc.Tag
	line       *os.File
	started    chan struct{}
	answers    chan report
	listens    chan struct{}
	done       chan struct{}

	asking  sync.Mutex
	sending sync.Mutex
	orders  *gob.Encoder
	result  Result // the listener's, until done
	refused string
}

// hire starts a supervisor with a command's folder and files. It waits for its request.
func hire(cmd Cmd) (*tree, error) {
	self, err := reexec.Self()
	if err != nil {
		return nil, err
	}
	line, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	t := &tree{
		cmd: cmd, line: line, orders: gob.NewEncoder(line),
		started: make(chan struct{}), answers: make(chan report, 1), listens: make(chan struct{}, 1), done: make(chan struct{}),
	}
	t.supervisor = plain(self, []string{"scratchkit", reexec.Flag(supervisorRole)}, ownEnv(cmd.Env), cmd)
	t.supervisor.SysProcAttr, t.supervisor.ExtraFiles = ownSession(), []*os.File{theirs}
	if cmd.Hold != nil {
		t.supervisor.ExtraFiles = append(t.supervisor.ExtraFiles, cmd.Hold)
	}
	err = explainFork(t.supervisor.Start())
	theirs.Close()
	if err != nil {
		line.Close()
		return nil, fmt.Errorf("its supervisor: %w", err)
	}
	return t, nil
}

func (s supervised) start(ctx context.Context, path string, cmd Cmd) (_ Process, err error) {
	t := s.spare.take(cmd)
	if t == nil {
		if t, err = hire(cmd); err != nil {
			return nil, err
		}
	}
	t.cmd, t.tag = cmd, proc.Tag(cmd.Tag)
	for _, fallback := range []func() proc.Tag{proc.OwnTag, proc.NewTag} {
		if !t.tag.Valid() {
			t.tag = fallback()
		}
	}
	go t.listen(s.portable)
	t.send(request{
		Path: path, Args: cmd.Args, Env: cmd.Env, StopSignal: cmd.StopSignal, StopGrace: cmd.StopGrace,
		Daemon: cmd.Daemon, Portable: s.portable, User: cmd.User, Policy: cmd.Policy, Guard: cmd.Guard, Tag: t.tag,
	})
	select {
	case <-t.started:
		return t, nil
	case <-ctx.Done():
		t.Stop()
		return nil, context.Cause(ctx)
	case <-t.done:
	}
	select {
	case <-t.started:
		return t, nil
	default:
		return nil, errors.New(t.refused)
	}
}

// send may fail unheard: listen learns of a dead supervisor.
func (t *tree) send(message any) {
	t.sending.Lock()
	defer t.sending.Unlock()
	_ = t.orders.Encode(message)
}

func (t *tree) listen(portable bool) {
	defer close(t.done)
	defer t.line.Close()
	group := 0
	for reports := gob.NewDecoder(t.line); ; {
		var r report
		if reports.Decode(&r) != nil {
			break
		}
		switch {
		case r.Refused != "":
			t.refused = r.Refused
		case r.Started != 0:
			group = r.Started
			close(t.started)
		case r.Violation != nil:
			if t.result.Violations = append(t.result.Violations, *r.Violation); t.cmd.OnViolation != nil {
				t.cmd.OnViolation(*r.Violation)
			}
		case r.Listens:
			select {
			case t.listens <- struct{}{}:
			default:
			}
		case r.Final:
			t.result = *r.Result
			_ = t.supervisor.Wait()
			return
		case r.Result != nil:
			select {
			case t.answers <- r:
			default:
			}
		}
	}
	// Until the supervisor is reaped, its id cannot pass to another tree.
	_ = t.supervisor.Process.Kill()
	if group != 0 && (portable || !hasSubreaper) {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	_, left := t.tag.Tree(t.PID()).End()
	t.result.Code = 1
	t.result.Failure = errors.Join(fmt.Errorf("the supervisor died (%w)", t.supervisor.Wait()), left).Error()
	if t.refused == "" {
		t.refused = t.result.Failure
	}
}

func (t *tree) PID() int                  { return t.supervisor.Process.Pid }
func (t *tree) Done() <-chan struct{}     { return t.done }
func (t *tree) Signal(sig syscall.Signal) { t.send(order{Signal: sig}) }

func (t *tree) Stop() {
	t.send(order{Stop: true})
	select {
	case <-t.done:
	case <-time.After(t.cmd.StopGrace + patience):
		t.abandon()
	}
}

func (t *tree) abandon() {
	_ = t.supervisor.Process.Kill()
	<-t.done
}

// ask returns the supervisor's answer to an order, or false once the tree is gone.
func (t *tree) ask(o order) (report, bool) {
	t.asking.Lock()
	defer t.asking.Unlock()
	t.send(o)
	select {
	case r := <-t.answers:
		select {
		case <-t.done:
		default:
			return r, true
		}
	case <-t.done:
	case <-time.After(patience):
		t.abandon()
	}
	return report{}, false
}

func (t *tree) Result() Result {
	if answer, ok := t.ask(order{Report: true}); ok {
		return *answer.Result
	}
	r := t.result
	r.Violations = slices.Clone(r.Violations)
	return r
}

// HeldSockets gives the inodes of the tree's sockets, as its own account sees them.
func (t *tree) HeldSockets() map[uint64]bool {
	answer, _ := t.ask(order{Sockets: true})
	return answer.Sockets
}

// Listens delivers when a daemon calls listen. It is nil if no monitor sees that.
func (t *tree) Listens() <-chan struct{} {
	if !t.cmd.Daemon || t.cmd.Policy == nil || t.cmd.Guard.Level != guard.Kernel {
		return nil
	}
	return t.listens
}
