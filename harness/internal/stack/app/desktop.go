package app

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/files/logfile"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/display"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// displayDir is in the private directory of the root, which a reset leaves alone.
const displayDir = "display"

// A desktop is the X server and the session bus of an app that has a display. They are not apps of the stack,
// because they must outlive its restarts and resets: a suite holds connections to them.
type desktop struct {
	*display.Display
	// app is the one that started the servers.
	app *App
	log logfile.File

	servers  []command.Process
	watchers sync.WaitGroup
	// running is set once both servers are ready.
	running, screenshotTaken atomic.Bool
}

// openDesktop gives the app a display number and the files that go with it. It starts nothing.
func (a *App) openDesktop(context.Context) error {
	if !a.Plan.Display {
		return nil
	}
	if a.desktop != nil { // a successor keeps it
		a.update(func(info *plan.Info) { info.Display = a.desktop.Variables() })
		return nil
	}
	made, err := display.New(a.Box.Private(displayDir))
	if err != nil {
		return err
	}
	d := &desktop{Display: made}
	a.desktop, a.cleanups = d, append(a.cleanups, made.Close)
	a.update(func(info *plan.Info) { info.Display = made.Variables() })
	if d.log, err = logfile.Create(filepath.Join(d.Dir, "log")); err != nil {
		return err
	}
	a.cleanups = append(a.cleanups, func() { _ = d.log.Close() }) // only the servers write to it
	return a.Box.Spec.Account.Give(d.Dir)
}

// start starts the servers unless they run, and waits until they are ready. The app's policy must have been built.
func (d *desktop) start(ctx context.Context, a *App) error {
	if !a.Plan.Display || d.servers != nil {
		return nil
	}
	d.app = a
	return d.app.Progress.Step(ctx, "display", func(s *event.Step) error {
		const limit = time.Minute
		ctx, cancel := event.WithTimeout(ctx, limit, fmt.Errorf("not ready after %v", limit))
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
			s.LogTail = d.log.Tail(0)
			return err
		}
		s.Result = d.Name()
		d.running.Store(true)
		return nil
	})
}

// command runs as the app's account and at its guard level, but gets none of the app's variables or writable paths.
func (d *desktop) command(args []string) command.Cmd {
	cmd := d.app.Box.Command(args)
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
	p, err := d.app.Plan.Runner.Start(ctx, cmd)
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
	d.app.Box.Record(p.Result())
	return nil, err
}

// watch records the end of a server. Unless it was stopped, that fails the run as a crash of the app does.
func (d *desktop) watch(p command.Process, name string) {
	<-p.Done()
	a, result := d.app, p.Result()
	a.mu.Lock()
	a.latest.Box.Record(result)
	a.mu.Unlock()
	if !result.Stopped || result.Failure != "" {
		err := fmt.Errorf("%s died while it was in use: %w", name, exitError(result))
		a.Record(&event.AppError{App: a.Plan.Name, Step: "display", Err: err, LogTail: d.log.Tail(0)})
		a.config.OnDown()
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

// SaveScreenshot saves the screen of an app that has a display. suite names the suite that failed, if one did.
// It keeps only the first screenshot that a failure asks for, as the windows are gone by the next.
// Each named suite has a failure of its own. A screenshot that cannot be saved is only a notice.
func (a *App) SaveScreenshot(suite string) {
	d := a.desktop
	if d == nil || !d.running.Load() || d.screenshotTaken.Swap(true) && suite == "" {
		return
	}
	dir := a.config.ArtifactsDir
	if dir == "" && !a.Box.Spec.Keep.Applies(true) {
		a.Progress.Notice("set SCRATCH_ARTIFACTS=DIR to get a screenshot of a failure")
		return
	} else if dir == "" {
		dir = a.Box.Private("")
	}
	file := filepath.Join(dir, strings.TrimSuffix(a.Plan.Name+"."+suite, ".")+".png")
	if err := d.writeScreenshot(file); err != nil {
		a.Progress.Notice("no screenshot: " + err.Error())
		return
	}
	a.Progress.Notice("screenshot: " + file)
}

// writeScreenshot follows no link out of the file's directory, in which the app may have put one.
func (d *desktop) writeScreenshot(file string) error {
	if err := root.CheckPrivate(d.app.Box.Root.Path); err != nil {
		return err
	}
	picture, err := d.Screenshot()
	if err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.WriteFile(filepath.Base(file), picture, 0o644)
}
