package harness

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/display"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/logfile"
)

// displayDir is in the private directory of the root, which a reset leaves alone.
const displayDir = "display"

// A desktop is the X server and the session bus of an app that has Spec.Display. They are not apps of the stack,
// because they must outlive its restarts and resets: a suite holds connections to them.
type desktop struct {
	*display.Display
	app *instance
	log logfile.File

	servers  []command.Process
	watchers sync.WaitGroup
	// running is set once both servers are ready.
	running, screenshotTaken atomic.Bool
}

// checkDisplay refuses the settings that would lead away from the private display.
func (s Spec) checkDisplay(errs *keyedErrors) {
	if !s.Display {
		return
	}
	check := func(pass []string, env map[string]string) error {
		var errs keyedErrors
		refuse := func(name string, key ...string) {
			if display.IsAddress(name) {
				errs.add(fmt.Errorf("display: true sets %s; remove it here", name), key...)
			}
		}
		for i, name := range pass {
			refuse(name, "pass", strconv.Itoa(i))
		}
		for _, name := range slices.Sorted(maps.Keys(env)) {
			refuse(name, "env", name)
		}
		return errors.Join(errs...)
	}
	errs.add(check(s.Pass, s.Env))
	for _, u := range s.Suites {
		errs.add(u.locate(check(u.Pass, u.Env)))
	}
}

// displayVariables lead to the display of an app. Before it has one, only their names are right.
func (s Spec) displayVariables(self appInfo) environ.Vars {
	if s.Display && self.Display == nil {
		return new(display.Display).Variables()
	}
	return self.Display
}

// displaySettings are the further variables of a guarded program that uses the display.
func (s Spec) displaySettings() environ.Vars {
	if !s.Display {
		return nil
	}
	return display.Settings()
}

// displayProbes are what such a program may try without failing the run.
func (s Spec) displayProbes() []guard.Probes {
	if !s.Display {
		return nil
	}
	return []guard.Probes{display.Probes()}
}

// preflightDisplay reports the programs that a display needs and that are missing.
func (s Spec) preflightDisplay() error {
	if !s.Display {
		return nil
	}
	return keyerr.At(display.Check(), "display")
}

// openDesktop gives the app a display number and the files that go with it. It starts nothing.
func (a *instance) openDesktop() error {
	if !a.spec.Display {
		return nil
	}
	made, err := display.New(a.box.Private(displayDir))
	if err != nil {
		return err
	}
	d := &desktop{Display: made, app: a}
	a.desktop, a.cleanups = d, append(a.cleanups, made.Close)
	a.app.update(func(info *appInfo) { info.Display = made.Variables() })
	if d.log, err = logfile.Create(filepath.Join(d.Dir, "log")); err != nil {
		return err
	}
	a.cleanups = append(a.cleanups, func() { _ = d.log.Close() }) // only the servers write to it
	return a.box.Spec.Account.Give(d.Dir)
}

// start starts the servers unless they run, and waits until they are ready. The app's policy must have been built.
func (d *desktop) start(ctx context.Context) error {
	if d == nil || d.servers != nil {
		return nil
	}
	return d.app.progress.step(ctx, "display", func(s *step) error {
		const limit = time.Minute
		ctx, cancel := withRunningTimeout(ctx, limit, fmt.Errorf("not ready after %v", limit))
		defer cancel()
		commands := d.Commands()
		started, errs := make([]command.Process, len(commands)), make([]error, len(commands))
		var all sync.WaitGroup
		for i, args := range commands {
			all.Go(func() {
				if started[i], errs[i] = d.startServer(ctx, args); errs[i] != nil {
					errs[i] = fmt.Errorf("%s: %w", filepath.Base(args[0]), errs[i])
				}
			})
		}
		all.Wait()
		for i, p := range started {
			if p != nil {
				d.servers = append(d.servers, p)
				d.watchers.Go(func() { d.watch(p, filepath.Base(commands[i][0])) })
			}
		}
		if err := cmp.Or(errs...); err != nil {
			s.tail = d.log.Tail(0)
			return err
		}
		s.result = d.Name()
		d.running.Store(true)
		return nil
	})
}

// command runs as the app's account and at its guard level, but gets none of the app's variables or writable paths.
func (d *desktop) command(args []string) command.Cmd {
	cmd := d.app.box.Command(args)
	cmd.Dir, cmd.Stderr = d.Dir, d.log.File
	cmd.Env = environ.Vars{"HOME": d.Dir, "TMPDIR": d.Dir, "PATH": os.Getenv("PATH")}.List()
	policy := *cmd.Policy
	policy.Own, policy.Grant.Write, policy.Grant.Create = []string{d.Dir}, d.KeymapFiles(), nil
	cmd.Policy = &policy
	return cmd
}

// startServer returns once the server has printed a line. After an error its processes are gone.
func (d *desktop) startServer(ctx context.Context, args []string) (command.Process, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer read.Close()
	cmd := d.command(args)
	cmd.Stdout = write
	p, err := d.app.spec.Runner.Start(ctx, cmd)
	write.Close()
	if err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	go func() {
		if _, err := bufio.NewReader(read).ReadString('\n'); err == nil {
			close(ready)
		}
	}()
	select {
	case <-ready:
		return p, nil
	case <-p.Done():
		err = fmt.Errorf("ended before it was ready: %w", exitError(p.Result()))
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	p.Stop()
	d.app.box.Record(p.Result())
	return nil, err
}

// watch records the end of a server. Unless it was stopped, that fails the run as a crash of the app does.
func (d *desktop) watch(p command.Process, name string) {
	<-p.Done()
	a, result := d.app, p.Result()
	a.box.Record(result)
	if !result.Stopped || result.Failure != "" {
		err := fmt.Errorf("%s died while it was in use: %w", name, exitError(result))
		a.health.record(&AppError{App: a.spec.Name, Step: "display", Err: err, LogTail: d.log.Tail(0)})
		a.stack.appWentDown()
	}
}

// stop ends the servers. The app must have stopped, or it would crash when they go.
func (d *desktop) stop() {
	if d == nil {
		return
	}
	for _, p := range d.servers {
		d.watchers.Go(p.Stop)
	}
	d.watchers.Wait()
}
