package app

import (
	"context"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// boot starts a server or a worker and waits until it is ready, or runs a job. After an error its processes are gone.
func (a *App) boot(ctx context.Context, s *event.Step) error {
	if err := a.beginProgram(ctx); err != nil {
		return err
	}
	if a.Plan.Kind == plan.Group {
		return nil
	}
	a.log.MarkBoot()
	if a.Plan.Kind == plan.Job {
		return a.runJob(ctx, s)
	}
	a.update(func(info *plan.Info) { info.Halted = false })
	s.WaitFor("its process to start")
	p, err := a.startProcess(ctx)
	if err != nil {
		return err
	}
	address, err := a.awaitReady(ctx, p, s)
	if err == nil && a.Plan.Provision.ReplicaSet != "" && a.Plan.Run.OfSoftware {
		err = a.makePrimary(ctx, address, s)
	}
	if err == nil {
		err = a.provision(ctx, address, s)
	}
	if err == nil && !a.markReady(p) {
		err = endedWhenReady(p)
	}
	if err != nil {
		a.SaveScreenshot("")
		a.endProcess(0)
		s.LogTail = LogTail(a.log, p.logStart)
		return a.advise(err, s.LogTail)
	}
	if a.Plan.Kind == plan.Server {
		p.noteListener(a.Info().Ports[plan.MainPort])
		if !a.Info().NoHTTP {
			a.update(func(info *plan.Info) { info.BaseURL = a.Plan.URL(address.String()) })
		}
		s.Result = a.Info().BaseURL
		for fixed, leased := range a.Info().Fixed {
			if leased == int(address.Port()) && fixed != leased {
				s.Result += fmt.Sprintf(" (its stack and tests can use port %d)", fixed)
			}
		}
	}
	if a.watches(a.Plan.Run) {
		a.program.add(a, p.Result().Touched)
		a.program.booted = true
	}
	go func() {
		<-p.Done()
		_ = a.recordEnd(p) // Err reports a crash
	}()
	return nil
}

func (a *App) startProcess(ctx context.Context) (*process, error) {
	cmd, done, err := a.ownCommand()
	if err != nil {
		return nil, err
	}
	cmd.Daemon, cmd.StopsChildren = true, a.Plan.Software.Starts(a.Plan.Run)
	p := &process{program: cmd.Args[0], logStart: a.log.End(), began: time.Now()}
	if p.Process, err = a.takeSpare().Start(ctx, cmd); err != nil {
		done()
		return nil, err
	}
	go func() {
		<-p.Done()
		done()
	}()
	a.setCurrent(p)
	if onBoot := a.config.OnBoot; onBoot != nil {
		a.config.OnBoot = nil
		onBoot()
	}
	return p, nil
}

func (a *App) awaitReady(outer context.Context, p *process, s *event.Step) (netip.AddrPort, error) {
	if a.Plan.Kind == plan.Worker && a.Plan.Ready.IsZero() {
		return netip.AddrPort{}, nil
	}
	limit := a.Plan.ReadyTimeout
	ctx, cancel := event.WithTimeout(outer, limit, context.DeadlineExceeded)
	defer cancel()
	go func() {
		select {
		case <-p.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	var cannotStart error
	target := ready.Target{
		Port: a.Info().Ports[plan.MainPort], Scheme: a.Plan.Scheme, Log: a.log.From(p.logStart),
		Expand: func(value string) string {
			value, _ = expand.Word(value, a.Box.Vars.Lookup) // the preflight has reported any error
			return value
		},
		Failed: func(err error) { s.WaitFor(err.Error()) },
		Run: func(ctx context.Context, words []string) error {
			started, err := a.runProbe(ctx, words)
			if !started && ctx.Err() == nil {
				cannotStart = err // waiting will not make a missing program appear
				cancel()
			}
			return err
		},
	}
	if a.Plan.Kind == plan.Server {
		target.Verify, target.Listens, target.Wake = p.verify, p.listens, p.wake()
	}
	address, last := a.Plan.Ready.Wait(ctx, target)
	// The probe's last error is quoted and not wrapped, so that a cancelled attempt is not taken for a cancelled boot.
	switch {
	case p.ended() && last == nil:
		return address, endedWhenReady(p)
	case p.ended():
		probe := last.Error() + a.toolchainAdvice(p.program)
		return address, fmt.Errorf("ended before it was ready: %w\nprobe: %s", exitError(p.Result()), probe)
	case last == nil:
		return address, nil
	case outer.Err() != nil:
		return address, context.Cause(outer)
	case cannotStart != nil:
		return address, fmt.Errorf("the ready command cannot start: %w", cannotStart)
	}
	return address, fmt.Errorf("not ready after %v\nprobe: %s%s", limit, last.Error(), p.describeListeners(target.Port))
}

func endedWhenReady(p *process) error {
	return fmt.Errorf("ended as soon as it was ready: %w", exitError(p.Result()))
}

// endProcess ends the app's processes, if it has any. A signal of 0 means the app's own.
func (a *App) endProcess(signal syscall.Signal) {
	p := a.current()
	if p == nil {
		return
	}
	if err := p.lostServer(); err != nil {
		a.Record(&event.AppError{App: a.Plan.Name, Step: "app", Err: err, LogTail: LogTail(a.log, p.logStart)})
	}
	p.stopWith(signal)
	_ = a.recordEnd(p) // Err reports a crash
	a.setCurrent(nil)
}

// Running returns the app's process and when it started, or nil if it has none or that has ended.
func (a *App) Running() (command.Process, time.Time) {
	if p := a.current(); p != nil && !p.ended() {
		return p.Process, p.began
	}
	return nil, time.Time{}
}

func (a *App) current() *process {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.running
}

func (a *App) setCurrent(p *process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running = p
}

// markReady makes a later exit of the process count as a crash. It reports false if the exit has been recorded already.
func (a *App) markReady(p *process) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.ready = !p.recorded
	return p.ready
}

// recordEnd records the result of a process that has ended, and returns an error if it crashed.
// It may be called again, and then only returns that error.
func (a *App) recordEnd(p *process) error {
	result := p.Result()
	a.mu.Lock()
	first := !p.recorded
	if first {
		p.recorded = true
		a.latest.Box.Record(result)
		a.Progress.Refused(result.IgnoredCount, result.Looks)
		if p.ready && (!result.Stopped || result.Failure != "") {
			cause := fmt.Errorf("died while it was in use: %w", exitError(result))
			p.crash = &event.AppError{App: a.Plan.Name, Step: "app", Err: cause, LogTail: LogTail(a.log, p.logStart)}
			a.failures = append(a.failures, p.crash)
		}
	}
	crash := p.crash
	a.mu.Unlock()
	if first && crash != nil {
		a.config.OnDown()
	}
	return crash
}
