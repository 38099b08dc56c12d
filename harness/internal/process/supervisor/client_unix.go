//go:build unix

package supervisor

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/process/proc"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
)

// silenceLimit is how long a supervisor may take to answer, beyond any grace period, before it counts as stuck.
const silenceLimit = 10 * time.Second

// startGrace is how long a start that has been cancelled may go on.
const startGrace = 2 * time.Second

// startLimit is how long a supervisor may take to start its program. Tests shorten it.
var startLimit = time.Minute

// A client is the caller's side of a supervisor.
type client struct {
	Command
	supervisor *exec.Cmd
	handshake  *reexec.Handshake
	socket     *os.File

	started chan struct{}
	answers chan report
	listens chan struct{}
	done    chan struct{}

	asking  sync.Mutex
	sending sync.Mutex
	orders  *gob.Encoder

	// Only readReports uses these until done is closed.
	result  Result
	refused string
}

// Start starts a program under a supervisor of its own. It uses the spare one if there is one; spare may be nil.
// The context bounds only the start, which may still succeed once it has ended.
func Start(ctx context.Context, cmd Command, spare *Spare) (_ Process, err error) {
	// The program runs before this process learns that it has started. A Ctrl-C in between must end it like any running
	// program, with time for its own clean-up. So cancelling the context aborts only a start that is stuck.
	ctx, release := delayCancel(ctx, startGrace)
	defer release()
	cmd.FollowCaller = !cmd.GroupOnly && HasTerminal()
	cmd.Terminal = cmd.Terminal && cmd.FollowCaller
	c := spare.take()
	if c != nil && c.Terminal != cmd.Terminal {
		c.dismiss()
		c = nil
	}
	if c == nil {
		if c, err = startSupervisor(cmd.Terminal); err != nil {
			return nil, err
		}
	}
	c.Command, c.listens = cmd, cmd.listenChannel()
	for _, fallback := range []func() proc.Tag{proc.OwnTag, proc.NewTag} {
		if !c.Tag.Valid() {
			c.Tag = fallback()
		}
	}
	if err := c.sendCommand(ctx); err != nil {
		c.dismiss()
		return nil, err
	}
	go c.readReports()
	select {
	case <-c.started:
		return c, nil
	case <-ctx.Done():
		c.Stop()
		return nil, context.Cause(ctx)
	case <-time.After(startLimit):
		c.killSupervisor()
		return nil, fmt.Errorf("its supervisor did not start it within %v", startLimit)
	case <-c.done:
	}
	select {
	case <-c.started:
		return c, nil
	default:
		return nil, errors.New(c.refused)
	}
}

// delayCancel returns a context that ends some time after its parent, with the same cause.
func delayCancel(parent context.Context, delay time.Duration) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		select {
		case <-ctx.Done():
		case <-time.After(delay):
			cancel(context.Cause(parent))
		}
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// StartHere supervises a program from within this process, which saves starting a supervisor. It is only for a copy of
// the binary that exists to run this one command, in its own working directory. If this process is killed, the
// supervisor above it ends what is left. On a system without subreapers that is not possible, and StartHere is the same
// as Start.
func StartHere(ctx context.Context, cmd Command) (Process, error) {
	if !hasSubreaper {
		return Start(ctx, cmd, nil)
	}
	cmd.Terminal = false
	tree, err := startTree(cmd, func() {})
	if err != nil {
		return nil, err
	}
	return tree, nil
}

// startSupervisor starts a copy of the binary, which then waits for its command.
// With terminal, the copy starts in this process's group.
func startSupervisor(terminal bool) (*client, error) {
	self, err := reexec.Self()
	if err != nil {
		return nil, err
	}
	handshake, err := reexec.NewHandshake(supervisorRole)
	if err != nil {
		return nil, err
	}
	defer handshake.Output.Close()
	socket, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &client{
		handshake: handshake, socket: socket, orders: gob.NewEncoder(socket),
		started: make(chan struct{}), answers: make(chan report, 1), done: make(chan struct{}),
		supervisor: &exec.Cmd{
			Path: self, Args: append([]string{"scratchkit"}, reexec.Args(supervisorRole)...),
			Env: reexec.Env(), Dir: reexec.Dir(), SysProcAttr: ownSession(),
			Stdout: handshake.Output, Stderr: handshake.Output, ExtraFiles: []*os.File{theirs},
		},
	}
	if terminal {
		c.Terminal, c.supervisor.SysProcAttr = true, nil
	}
	if err := c.supervisor.Start(); err != nil {
		socket.Close()
		return nil, fmt.Errorf("its supervisor: %w", explainStart(err))
	}
	return c, nil
}

// sendCommand returns once the supervisor has reached its role.
func (c *client) sendCommand(ctx context.Context) error {
	kill := func() { _ = c.supervisor.Process.Kill() }
	defer context.AfterFunc(ctx, kill)()
	// The command is sent while the supervisor is still starting, so that it finds the command waiting.
	sent := make(chan error, 1)
	go func() {
		err := commandFiles{c.Stdio[0], c.Stdio[1], c.Stdio[2], c.Hold}.send(c.socket)
		if err == nil {
			c.send(c.Config)
		}
		sent <- err
	}()
	if err := c.handshake.Wait(); err != nil {
		kill() // this unblocks a send that the supervisor never read
		<-sent
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := <-sent; err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("pass the command's files to its supervisor: %w", err))
	}
	return nil
}

// dismiss ends a supervisor that has not started a program.
func (c *client) dismiss() {
	c.socket.Close()
	_ = c.supervisor.Process.Kill()
	_ = c.supervisor.Wait()
}

// send ignores a failure, because readReports notices a dead supervisor.
func (c *client) send(message any) {
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.orders.Encode(message)
}

func (c *client) readReports() {
	defer close(c.done)
	defer c.socket.Close()
	program := 0
	for reports := gob.NewDecoder(c.socket); ; {
		var r report
		switch {
		case reports.Decode(&r) != nil:
			c.endOrphanedTree(program)
			return
		case r.Final:
			c.result, c.refused = *r.Result, r.Refused
			_ = c.supervisor.Wait()
			return
		case r.Started != 0:
			program = r.Started
			close(c.started)
		case r.Violation != nil:
			if !r.Violation.Pending {
				c.result.Violations = append(c.result.Violations, *r.Violation)
			}
			if c.OnViolation != nil {
				c.OnViolation(*r.Violation)
			}
		case r.Listens:
			offer(c.listens, struct{}{})
		case r.Result != nil:
			offer(c.answers, r)
		}
	}
}

// endOrphanedTree kills what a dead supervisor has left, and records that as a failure.
func (c *client) endOrphanedTree(program int) {
	// The tree's tag holds the supervisor's id, which no other process can get until Wait has been called.
	_ = c.supervisor.Process.Kill()
	if program != 0 && (c.GroupOnly || !hasSubreaper) {
		_ = syscall.Kill(-program, syscall.SIGKILL)
	}
	_, left := c.Tag.Tree(c.PID()).End()
	died := fmt.Errorf("the supervisor died (%w)", c.supervisor.Wait())
	c.result.Code = 1
	c.result.Failure = strings.TrimSpace(errors.Join(died, left).Error() + "\n" + c.handshake.LastOutput())
	c.refused = c.result.Failure
}

func (c *client) PID() int                  { return c.supervisor.Process.Pid }
func (c *client) Done() <-chan struct{}     { return c.done }
func (c *client) Listens() <-chan struct{}  { return c.listens }
func (c *client) Signal(sig syscall.Signal) { c.send(order{Signal: sig}) }

// PassCtrlC sends INT to a program on the terminal, unless the terminal has done that.
func (c *client) PassCtrlC() { c.send(order{CtrlC: true}) }

func (c *client) Stop() { c.StopWith(0) }

// StopWith is like Stop, but sends sig as the stop signal unless sig is 0.
func (c *client) StopWith(sig syscall.Signal) {
	c.send(order{Stop: true, Signal: sig})
	select {
	case <-c.done:
	case <-time.After(c.StopGrace + silenceLimit):
		c.killSupervisor()
	}
}

func (c *client) killSupervisor() {
	_ = c.supervisor.Process.Kill()
	<-c.done
}

// ask returns the supervisor's answer to an order, or false once the tree is gone.
func (c *client) ask(o order) (report, bool) {
	c.asking.Lock()
	defer c.asking.Unlock()
	c.send(o)
	select {
	case r := <-c.answers:
		select {
		case <-c.done:
		default:
			return r, true
		}
	case <-c.done:
	case <-time.After(silenceLimit):
		c.killSupervisor()
	}
	return report{}, false
}

func (c *client) Result() Result {
	if answer, ok := c.ask(order{Report: true}); ok {
		return *answer.Result
	}
	r := c.result
	r.Violations = slices.Clone(r.Violations)
	return r
}

func (c *client) HeldSockets() map[uint64]bool {
	answer, _ := c.ask(order{Sockets: true})
	return answer.Sockets
}

// A Spare is a supervisor that starts up before its command is known, so that the command need not wait for it.
type Spare struct {
	mu     sync.Mutex
	client *client
	timer  *time.Timer
	taken  bool
}

// NewSpare starts a supervisor, at once or after a delay. terminal is the Terminal of the command that it is for.
func NewSpare(terminal bool, delay time.Duration) *Spare {
	s := new(Spare)
	start := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.taken {
			// After a failure, Start tries again and reports the error.
			s.client, _ = startSupervisor(terminal && HasTerminal())
		}
	}
	if delay == 0 {
		start()
	} else {
		s.timer = time.AfterFunc(delay, start)
	}
	return s
}

// Dismiss ends the supervisor if no command has used it.
func (s *Spare) Dismiss() {
	if c := s.take(); c != nil {
		c.dismiss()
	}
}

func (s *Spare) take() *client {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	c := s.client
	s.client, s.taken = nil, true
	return c
}
