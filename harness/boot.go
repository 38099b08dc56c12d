package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// command makes a command that runs as the app does.
func (a *instance) command(words []string, log logfile.File) command.Cmd {
	cmd := a.guarded
	cmd.Args, _ = expand.Words(words, a.vars.Lookup) // programs has tried them all
	cmd.Stdout, cmd.Stderr = log.File, log.File
	return cmd
}

// runGuarded runs one of those to its end, and keeps its violations.
func (a *instance) runGuarded(ctx context.Context, cmd command.Cmd) (command.Result, error) {
	result, err := command.Run(ctx, a.runner, cmd)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.blocked.add(result)
	return result, err
}

func (a *instance) runInit(ctx context.Context) error {
	if len(a.spec.Init) == 0 {
		return nil
	}
	return a.step(ctx, "init", func(s *step) error {
		for _, words := range a.spec.Init {
			cmd, logged := a.command(words, a.log), a.log.End()
			s.waitFor(strings.Join(cmd.Args, " "))
			result, err := a.runGuarded(ctx, cmd)
			if err = cmp.Or(err, result.Err(), context.Cause(ctx)); err != nil {
				s.tail = a.tail(logged)
				return fmt.Errorf("%s: %w%s", strings.Join(cmd.Args, " "), err, a.shimAdvice(words))
			}
		}
		return nil
	})
}

func (a *instance) boot(ctx context.Context) error {
	return a.step(ctx, "boot", func(s *step) error { return a.spawn(ctx, s) })
}

// spawn starts the app and waits until it is ready. If it is not, it is gone.
func (a *instance) spawn(ctx context.Context, s *step) (err error) {
	cmd := a.command(a.spec.Run, a.log)
	cmd.Daemon = true
	p := &process{logged: a.log.End()}
	if p.Process, err = a.runner.Start(ctx, cmd); err != nil {
		return err
	}
	a.mu.Lock()
	a.running = p
	a.mu.Unlock()
	if a.spawned != nil {
		a.spawned(a)
		a.spawned = nil
	}

	address, err := a.awaitReady(ctx, p, s)
	if err == nil && !a.enlist(p) {
		err = endedWhenReady(p)
	}
	if err != nil {
		a.halt()
		s.tail = a.tail(p.logged)
		return err
	}
	s.result = "http://" + address.String()
	a.app.setBaseURL(s.result)
	go func() {
		<-p.Done()
		_ = a.retire(p) // recorded
	}()
	return nil
}

func (a *instance) awaitReady(outer context.Context, p *process, s *step) (netip.AddrPort, error) {
	limit := cmp.Or(a.spec.ReadyTimeout, time.Minute)
	ctx, cancel := context.WithTimeout(outer, limit)
	defer cancel()
	go func() {
		select {
		case <-p.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	var broken error
	port := a.app.info.Ports[mainPort]
	address, last := a.spec.Ready.Wait(ctx, ready.Target{
		Port: port, Verify: p.verify, Listens: p.listens, Wake: p.wake(), Log: a.log.From(p.logged),
		Failed: func(err error) { s.waitFor(err.Error()) },
		Run: func(ctx context.Context, words []string) error {
			started, err := a.runProbe(ctx, words)
			if !started && ctx.Err() == nil {
				broken = err // a missing program will not appear
				cancel()
			}
			return err
		},
	})
	// The last result is quoted, not wrapped: a cancelled attempt is not a cancelled boot.
	switch {
	case gone(p) && last == nil:
		return address, endedWhenReady(p)
	case gone(p):
		return address, fmt.Errorf("ended before it was ready: %w\nprobe: %s%s", ending(p.Result()), last.Error(), a.shimAdvice(a.spec.Run))
	case last == nil:
		return address, nil
	case outer.Err() != nil:
		return address, context.Cause(outer)
	case broken != nil:
		return address, fmt.Errorf("the ready command cannot start: %w", broken)
	}
	return address, fmt.Errorf("not ready after %v\nprobe: %s%s", limit, last.Error(), p.listening(port))
}

func endedWhenReady(p *process) error {
	return fmt.Errorf("ended as soon as it was ready: %w", ending(p.Result()))
}

// shimAdvice explains a program that finds no install in a scratch home, and so fails without a violation.
func (a *instance) shimAdvice(words []string) string {
	program := a.command(words, a.log).Args[0]
	if path, err := fspath.LookPath(program, a.vars["PATH"], a.guarded.Dir); err == nil {
		if name := toolchain.Missing(path, a.spec.Toolchains); name != "" {
			return fmt.Sprintf("\n%s is a version manager's shim, which a scratch home breaks; add toolchains: [%s]", program, name)
		}
	}
	return ""
}

func (a *instance) runProbe(ctx context.Context, words []string) (started bool, err error) {
	cmd, logged := a.command(words, a.probeLog), a.probeLog.End()
	cmd.StopSignal, cmd.StopGrace = 0, 100*time.Millisecond
	result, err := a.runGuarded(ctx, cmd)
	if err != nil || result.Err() == nil {
		return err == nil, err
	}
	if tail := a.probeLog.Tail(logged); tail != "" {
		return true, fmt.Errorf("%w: %.200s", result.Err(), tail[strings.LastIndexByte(tail, '\n')+1:])
	}
	return true, result.Err()
}

// halt ends the app's present tree.
func (a *instance) halt() {
	p := a.current()
	if p == nil {
		return
	}
	p.Stop()
	_ = a.retire(p) // recorded
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running = nil
}

// restart keeps the root and the ports. One that fails leaves the app down, and so fails the run.
func (a *instance) restart(outer context.Context) error {
	err := a.step(outer, "restart", func(s *step) error {
		s.waitFor("the app to stop")
		a.halt()
		ctx, release := a.group.alarms.watch(outer)
		defer release()
		return a.spawn(ctx, s)
	})
	if err == nil {
		return a.prove(outer)
	}
	if ExitCode(err) == 1 {
		err = &AppError{App: a.spec.Name, Step: "restart", Err: err}
	}
	if a.group.life.Err() == nil {
		a.lose(err)
	}
	if errors.Is(err, errAlarm) {
		return a.group.err()
	}
	return err
}
