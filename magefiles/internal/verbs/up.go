package verbs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// defaultIdle is how long a detached stack may go unused before it stops.
const defaultIdle = 2 * time.Hour

// Up boots an app and shows its log until it crashes or is told to stop.
// With --detach it returns once the app is ready.
func (c Caller) Up(ctx context.Context, name string) error {
	o, err := c.upOptions()
	switch {
	case err != nil:
		return c.Fail("up", err)
	case o.Detached:
		return c.upDetached(ctx, name, o.Idle)
	case c.On(jsonFlag):
		// The app keeps running even if stdout is closed.
		o.Ready = func(app *harness.App) { _ = describe(console.New(c.Stdout), app) }
	}
	return c.holdHere(ctx, name, o)
}

func (c Caller) upOptions() (o harness.UpOptions, err error) {
	if c.On(untilStdinClosesFlag) {
		// A program holds this stack, so the variables that the user has exported are not meant for it.
		if c.flags[detachFlag.Name]+c.flags[idleFlag.Name] != "" {
			err = Usage("--until-stdin-closes says when the stack ends; leave out -d and --idle")
		}
		return o, err
	}
	if o.Detached, err = c.Switch(detachFlag); err != nil {
		return o, err
	}
	text := c.Value(idleFlag)
	if text == "" && o.Detached {
		o.Idle = defaultIdle
	} else if o.Idle, err = time.ParseDuration(cmp.Or(text, "0")); err != nil || o.Idle < 0 {
		return o, Usage("--idle or SCRATCH_IDLE is %q; use a duration such as 30m or 8h, or 0 for never", text)
	}
	return o, nil
}

// holdHere holds a stack in this process.
func (c Caller) holdHere(ctx context.Context, name string, o harness.UpOptions) error {
	work := func(ctx context.Context, p *project.Project, run *console.Run) error {
		spec, err := p.App(name)
		if err != nil {
			return err
		}
		logs := map[string]io.WriteCloser{}
		defer func() {
			for _, log := range logs {
				log.Close()
			}
		}()
		if !o.Detached {
			showLogs(&spec, console.New(c.Stderr), logs)
		}
		spec.Progress, run.ShowViolationsAtOnce = run.Progress, true
		return p.LocateApp(c.stayUp(ctx, spec, o, run))
	}
	return c.runWithReport(ctx, console.Subject{App: name}, work)
}

func showLogs(spec *harness.Spec, screen *console.Console, logs map[string]io.WriteCloser) {
	if logs[spec.Name] == nil {
		logs[spec.Name] = screen.Log(spec.Name)
		for i := range spec.Needs {
			showLogs(&spec.Needs[i], screen, logs)
		}
	}
	spec.Log = logs[spec.Name]
}

func (c Caller) stayUp(outer context.Context, spec harness.Spec, o harness.UpOptions, run *console.Run) error {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	var isReady atomic.Bool
	if c.On(untilStdinClosesFlag) || o.Detached {
		go func() {
			_, _ = io.Copy(io.Discard, c.Stdin)
			if !o.Detached || !isReady.Load() {
				cancel(&harness.AppError{
					App: spec.Name, Step: "boot", Err: errors.New("stdin closed before the app was ready"),
				})
			}
		}()
	}
	tell := o.Ready
	o.Ready = func(app *harness.App) {
		isReady.Store(true)
		run.Summary()
		console.New(c.Stderr).Printf("%s: %s, in %s", app.Name(), whereUp(app), app.Root())
		if tell != nil {
			tell(app)
		}
	}
	err := harness.Up(ctx, spec, o)
	if isReady.Load() {
		return errors.Join(err, context.Cause(outer))
	}
	return err
}

func whereUp(app *harness.App) string {
	if app.BaseURL() == "" {
		return "up"
	}
	return "up at " + app.BaseURL()
}

// A description is the line of JSON that `up --json` and status print.
type description struct {
	Name    string         `json:"name"`
	BaseURL string         `json:"baseURL"`
	Root    string         `json:"root"`
	Ports   map[string]int `json:"ports"`
	Control string         `json:"control"`
	Log     string         `json:"log"`
	DSN     string         `json:"dsn,omitempty"`
	// Needs lists every app that this app needs, directly or not. The Needs of those entries are empty.
	Needs []description `json:"needs,omitempty"`
}

func describe(w io.Writer, app *harness.App) error {
	one := func(a *harness.App) description {
		return description{a.Name(), a.BaseURL(), a.Root(), a.Ports(), a.Control(), a.LogPath(), a.DSN(), nil}
	}
	d := one(app)
	for _, need := range app.Needs() {
		d.Needs = append(d.Needs, one(need))
	}
	return console.JSON(w, d)
}
