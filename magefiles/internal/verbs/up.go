package verbs

import (
	"context"
	"errors"
	"io"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// The flags of up.
var (
	JSON = Flag{Name: "--json", Help: "print name, baseURL, root, ports, control and log on stdout once ready"}

	UntilStdinCloses = Flag{
		Name: "--until-stdin-closes", Help: "stop when stdin ends; a clean stop once the app is ready",
	}
)

// Up boots an app and shows its log until it crashes or is told to stop.
func (c Caller) Up(ctx context.Context, name string) error {
	if name == "" {
		return c.Fail("up", Usage("the name of the app is empty"))
	}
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
		showLogs(&spec, console.New(c.Stderr), logs)
		spec.Progress, run.ShowViolationsAtOnce = run.Progress, true
		return p.LocateApp(c.stayUp(ctx, spec, run))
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

func (c Caller) stayUp(outer context.Context, spec harness.Spec, run *console.Run) error {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	if c.On(UntilStdinCloses) {
		go func() {
			_, _ = io.Copy(io.Discard, c.Stdin)
			cancel(&harness.AppError{
				App: spec.Name, Step: "boot", Err: errors.New("stdin closed before the app was ready"),
			})
		}()
	}
	app, err := harness.Start(ctx, spec)
	if err != nil {
		return err
	}
	run.Summary()
	console.New(c.Stderr).Printf("%s: up at %s, in %s", app.Name(), app.BaseURL(), app.Root())
	if c.On(JSON) {
		_ = describe(console.New(c.Stdout), app) // The app keeps running even if stdout is closed.
	}

	select {
	case <-app.Died():
	case <-ctx.Done():
		err = context.Cause(outer)
	}
	return errors.Join(app.Stop(ctx), err)
}

func describe(w io.Writer, app *harness.App) error {
	return console.JSON(w, struct {
		Name    string         `json:"name"`
		BaseURL string         `json:"baseURL"`
		Root    string         `json:"root"`
		Ports   map[string]int `json:"ports"`
		Control string         `json:"control"`
		Log     string         `json:"log"`
	}{app.Name(), app.BaseURL(), app.Root(), app.Ports(), app.Control(), app.LogPath()})
}
