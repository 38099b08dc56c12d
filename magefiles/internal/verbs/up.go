package verbs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// defaultIdle is how long a detached stack may go unused before it stops.
const defaultIdle = 2 * time.Hour

// Up boots an app and shows its log until it crashes or is told to stop.
// With --detach it returns once the app is ready. If the app has a detached stack, that converges instead.
func (c Caller) Up(ctx context.Context, name string) error {
	o, err := c.upOptions()
	switch {
	case err != nil:
		return c.Fail("up", err)
	case o.Detached:
		return c.upDetached(ctx, name, o.Idle)
	case !c.On(untilStdinClosesFlag): // A program gets a stack of its own.
		if app, err := c.findDetached(ctx, name); err == nil {
			return c.joinDetached(ctx, app)
		}
	}
	if c.On(jsonFlag) {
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
		logs := map[string]io.WriteCloser{}
		defer func() {
			for _, log := range logs {
				log.Close()
			}
		}()
		specIn := func(p *project.Project) (harness.Spec, error) {
			spec, err := p.App(name)
			if err == nil && !o.Detached {
				showLogs(&spec, console.New(c.Stderr), logs)
			}
			spec.Progress = run.Progress
			return spec, err
		}
		spec, err := specIn(p)
		if err != nil {
			return err
		}
		o.Reload = func(callerEnv []string) (harness.Spec, error) {
			adoptEnv(callerEnv)
			now, err := project.Load(p.Dir)
			if err != nil {
				return harness.Spec{}, err
			}
			return specIn(now)
		}
		run.ShowViolationsAtOnce = true
		return p.LocateApp(c.stayUp(ctx, spec, o, run))
	}
	return c.runWithReport(ctx, console.Subject{App: name}, work)
}

// adoptEnv gives this process, which holds a stack, the environment of a command that makes the stack converge. So
// builds and `pass` get what they would in a fresh boot. The SCRATCH_ variables stay, as they say where the stack lies.
// A command with another HOME, such as one in a suite, does not have the developer's environment.
func adoptEnv(callerEnv []string) {
	caller := map[string]string{}
	for _, entry := range callerEnv {
		name, value, _ := strings.Cut(entry, "=")
		caller[name] = value
	}
	if len(caller) == 0 || caller["HOME"] != os.Getenv("HOME") || caller["USERPROFILE"] != os.Getenv("USERPROFILE") {
		return
	}
	for _, entry := range slices.Concat(os.Environ(), callerEnv) {
		name, _, _ := strings.Cut(entry, "=")
		switch value, isSet := caller[name]; { // these fail only for a name that no variable can have
		case strings.HasPrefix(name, "SCRATCH_"):
		case isSet:
			_ = os.Setenv(name, value)
		default:
			_ = os.Unsetenv(name)
		}
	}
}

// converge brings the stack of an app up to date, and shows what that takes.
func (c Caller) converge(ctx context.Context, app *harness.App, o harness.ConvergeOptions) error {
	if !c.On(quietFlag) {
		run := console.New(c.Stderr).Begin(console.Subject{App: app.Name()})
		run.Verbose, o.Progress = c.On(verboseFlag), run.Progress
	}
	return app.Converge(ctx, o)
}

// upAgain is Up for an app that has a detached stack.
func (c Caller) upAgain(ctx context.Context, app *harness.App) error {
	if err := c.converge(ctx, app, harness.ConvergeOptions{Start: true}); err != nil {
		return err
	}
	if app.Root() == "" {
		return Usage("%s has just left the stack that it was part of; run this again to start it alone", app.Name())
	}
	const format = "%s: %s, and up to date; `scratch down %[1]s` ends its stack"
	console.New(c.Stderr).Printf(format, app.Name(), whereUp(app))
	var err error
	if c.On(jsonFlag) {
		err = describe(console.New(c.Stdout), app)
	}
	return errors.Join(err, app.Err())
}

func (c Caller) findDetached(ctx context.Context, name string) (*harness.App, error) {
	return harness.Find(ctx, harness.FindOptions{App: name, Repo: c.projectDir(), Detached: true})
}

// joinDetached brings a detached stack up to date, and shows its logs. The stack outlasts this command.
func (c Caller) joinDetached(ctx context.Context, app *harness.App) error {
	return c.runPlain(ctx, app.Name(), func(ctx context.Context, _ *console.Console) error {
		if err := c.upAgain(ctx, app); err != nil {
			return err
		}
		screen := console.New(c.Stderr)
		return app.Logs(ctx, harness.LogOptions{
			Needs: true, Follow: true, To: func(name string) io.Writer { return screen.Log(name) },
		})
	})
}

// showLogs gives the app and all that it needs their logs, and adds those that logs lacks.
func showLogs(top *harness.Spec, screen *console.Console, logs map[string]io.WriteCloser) {
	seen := map[string]bool{}
	var visit func(*harness.Spec)
	visit = func(spec *harness.Spec) {
		if logs[spec.Name] == nil {
			logs[spec.Name] = screen.Log(spec.Name)
		}
		if spec.Log = logs[spec.Name]; !seen[spec.Name] {
			seen[spec.Name] = true
			for i := range spec.Needs {
				visit(&spec.Needs[i])
			}
		}
	}
	visit(top)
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
	Stopped bool           `json:"stopped,omitempty"`
	// Needs lists every app that this app needs, directly or not. The Needs of those entries are empty.
	Needs []description `json:"needs,omitempty"`
}

func describe(w io.Writer, app *harness.App) error {
	one := func(a *harness.App) description {
		return description{
			a.Name(), a.BaseURL(), a.Root(), a.Ports(), a.Control(), a.LogPath(), a.DSN(), a.Halted(), nil,
		}
	}
	d := one(app)
	for _, need := range app.Needs() {
		d.Needs = append(d.Needs, one(need))
	}
	return console.JSON(w, d)
}
