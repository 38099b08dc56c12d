package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
)

func helperArgs() []string { return []string{"scratchkit", reexec.Flag(helperRole)} }

// helperEnv turns collection off, which would have to stop a thread that waits for us.
func helperEnv(env ...string) []string { return append(env, "GOGC=off", "GOMAXPROCS=1") }

// launchGuarded starts the program through the helper, and monitors it at level kernel.
func (s *supervisor) launchGuarded() error {
	line, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer line.Close()
	self, _ := reexec.Self()
	env := helperEnv(ownEnv(s.Env)...)
	s.program, err = syscall.ForkExec(self, helperArgs(), &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2, theirs.Fd()}, Sys: childAttr(false)})
	theirs.Close()
	if err != nil {
		return fmt.Errorf("the guard's helper: %w", explainFork(err))
	}
	ruleset, err := enforce.Ruleset(s.Policy, s.Guard)
	if err != nil {
		return err
	}
	if ruleset < 0 && s.Guard.Level == guard.Landlock {
		return errors.New("level landlock needs a Landlock ABI; get the status from Choose")
	}
	m := mission{filter: s.Guard.Level == guard.Kernel, traps: enforce.TrapsOf(s.Policy), user: s.User, path: s.Path, args: s.Args, env: s.Env}
	listener, err := brief(line, m, ruleset)
	if err != nil {
		return err
	}
	if s.User != nil {
		// The monitor must see files as the program does, and may lack the right to read another account's memory.
		if err := become(s.User); err != nil {
			return err
		}
	}
	if m.filter {
		s.monitor(listener)
	}
	return outcome(line, nil)
}

func (s *supervisor) monitor(listener int) {
	monitor := enforce.NewMonitor(s.Policy, s.program, func(v guard.Violation) { s.report(report{Violation: &v}) })
	if s.Daemon {
		monitor.OnListen = func() { s.report(report{Listens: true}) }
	}
	s.findings = func(r *Result) {
		f := monitor.Findings()
		r.Violations, r.Omitted, r.Touched, r.External = f.Violations, f.Omitted, f.Touched, f.External
	}
	go func() {
		if err := monitor.Serve(listener); err != nil {
			s.askStop("the guard failed: " + err.Error())
			unix.Close(listener) // from here on, every trapped call fails
		}
	}()
}

// brief gives the helper its mission and its ruleset, and takes the listener if it is to make one.
func brief(line *os.File, m mission, ruleset int) (listener int, err error) {
	var rights []byte
	if ruleset >= 0 {
		defer unix.Close(ruleset)
		rights = unix.UnixRights(ruleset)
	}
	if err = unix.Sendmsg(int(line.Fd()), []byte{0}, rights, nil, unix.MSG_NOSIGNAL); err == nil {
		_, err = line.Write(m.encode())
	}
	if err = errors.Join(err, unix.Shutdown(int(line.Fd()), unix.SHUT_WR)); err != nil {
		return -1, fmt.Errorf("the guard's helper: %w", err)
	}
	if !m.filter {
		return -1, nil
	}
	first, listener, err := receiveFile(line)
	if err == nil && listener < 0 {
		if err = outcome(line, first); err == nil {
			err = errors.New("the guard's helper died")
		}
	}
	return listener, err
}

// outcome reads the helper's complaint. Its exec, or its exit, closes the line.
func outcome(line *os.File, start []byte) error {
	rest, _ := io.ReadAll(line)
	if complaint := string(start) + string(rest); complaint != "" {
		return errors.New(complaint)
	}
	return nil
}

func landlockABI() int { return enforce.LandlockABI() }

// tryKernel takes a real child through every step of level kernel.
func tryKernel(ctx context.Context) error {
	if enforce.Nested() {
		return errors.New("this run is inside another guarded run, whose guard still holds")
	}
	line, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer line.Close()
	self, _ := reexec.Self()
	// No home at all, for the sake of other packages' init functions.
	helper := plain(self, helperArgs(), helperEnv("HOME=/nonexistent"), Cmd{})
	helper.ExtraFiles, helper.SysProcAttr = []*os.File{theirs}, ownSession()
	err = explainFork(helper.Start())
	theirs.Close()
	if err != nil {
		return fmt.Errorf("start a trial process: %w", err)
	}
	end := func() { _ = helper.Process.Kill() }
	defer func() { end(); _ = helper.Wait() }()
	defer context.AfterFunc(ctx, end)()

	listener, err := brief(line, mission{filter: true}, -1)
	if err != nil {
		return err
	}
	defer unix.Close(listener)
	if err := enforce.Trial(listener); err != nil {
		return err
	}
	return outcome(line, nil)
}
