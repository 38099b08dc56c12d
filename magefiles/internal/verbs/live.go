package verbs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/shell"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/project"
)

// shellControl names a copy of SCRATCH_CONTROL that only Env sets. While the two environment variables are equal,
// SCRATCH_CONTROL is left over from `eval "$(scratch env)"`, and was not set for this command by a run or by the user.
const shellControl = "SCRATCH_SHELL_CONTROL"

// hasLeftShellsProject reports whether a shell that evaluated Env's output has since gone to another scratch.yaml,
// or to another checkout.
func (c Caller) hasLeftShellsProject() bool {
	if control := os.Getenv(shellControl); control == "" || control != os.Getenv("SCRATCH_CONTROL") {
		return false
	}
	here, there := c.projectDir(), os.Getenv("SCRATCH_REPO")
	if p, err := project.Load(c.Dir); err == nil && p.File == "" {
		if here, there = yamltree.Checkout(here), yamltree.Checkout(there); here == "" {
			return false
		}
	}
	hereInfo, hereErr := os.Stat(here)
	thereInfo, thereErr := os.Stat(there)
	return hereErr != nil || thereErr != nil || !os.SameFile(hereInfo, thereInfo)
}

// find returns an app of the stack that SCRATCH_CONTROL leads to, else of the checkout's live stack.
// With no name it returns the app that the stack was started for.
func (c Caller) find(ctx context.Context, name string) (*harness.App, error) {
	var app *harness.App
	err := harness.ErrNotAttached
	if !c.hasLeftShellsProject() {
		app, err = harness.Attach()
	}
	switch {
	case errors.Is(err, harness.ErrNotAttached):
		return harness.Find(ctx, harness.FindOptions{App: name, Repo: c.projectDir()})
	case errors.Is(err, harness.ErrNoAnswer):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w\nunset SCRATCH_CONTROL to use the checkout's live stack", err)
	case name == "" || name == app.Name():
		return app, nil
	case app.Need(name) != nil:
		return app.Need(name), nil
	}
	names := []string{app.Name()}
	for _, need := range app.Needs() {
		names = append(names, need.Name())
	}
	return nil, Usage("SCRATCH_CONTROL leads to a stack that has no app %q, but %s; "+
		"for another stack of the checkout, unset that variable", name, strings.Join(names, ", "))
}

// attached runs a verb on an app of a live stack.
func (c Caller) attached(ctx context.Context, verb, name string, work func(context.Context, *harness.App) error) error {
	return c.runPlain(ctx, verb, func(ctx context.Context, _ *console.Console) error {
		app, err := c.find(ctx, name)
		if errors.Is(err, harness.ErrNoLiveStack) && os.Getenv("SCRATCH_CONTROL") == "" {
			return fmt.Errorf("%w\n%s also works inside a suite, or with SCRATCH_CONTROL set", err, verb)
		}
		if err != nil {
			return err
		}
		return work(ctx, app)
	})
}

// Restart restarts one app of a stack that is up.
func (c Caller) Restart(ctx context.Context, name string) error {
	return c.attached(ctx, "restart", name, func(ctx context.Context, app *harness.App) error {
		switch build, err := c.Switch(buildFlag); {
		case err != nil:
			return err
		case build:
			err := c.converge(ctx, app, harness.ConvergeOptions{Restart: true})
			return c.confirm(err, app.Name()+": rebuilt and restarted")
		}
		return c.confirm(app.Restart(ctx), app.Name()+": restarted")
	})
}

// Stop takes one app of a stack down, with its data and ports kept.
func (c Caller) Stop(ctx context.Context, name string) error {
	return c.attached(ctx, "stop", name, func(ctx context.Context, app *harness.App) error {
		return c.confirm(app.Halt(ctx), fmt.Sprintf("%s: stopped; `scratch start %[1]s` brings it back", app.Name()))
	})
}

// Start brings back an app that was stopped or has crashed.
func (c Caller) Start(ctx context.Context, name string) error {
	return c.attached(ctx, "start", name, func(ctx context.Context, app *harness.App) error {
		err := app.Resume(ctx)
		return c.confirm(err, app.Name()+": "+whereUp(app))
	})
}

// Reset puts a whole stack back as it was when first ready.
func (c Caller) Reset(ctx context.Context, name string) error {
	return c.attached(ctx, "reset", name, func(ctx context.Context, app *harness.App) error {
		return c.confirm(c.converge(ctx, app, harness.ConvergeOptions{Reset: true}), app.Name()+": its stack is reset")
	})
}

// Database prints the DSN of a copy of an app's database.
func (c Caller) Database(ctx context.Context, name string) error {
	return c.attached(ctx, "database", name, func(ctx context.Context, app *harness.App) error {
		dsn, err := app.KeptDatabase(ctx)
		if err == nil {
			_, err = fmt.Fprintln(c.Stdout, dsn)
		}
		return err
	})
}

// confirm shows a line if err is nil, and returns err. It uses stderr, as a suite's stdout may be read by a program.
func (c Caller) confirm(err error, line string) error {
	if quiet, _ := c.Switch(quietFlag); err == nil && !quiet { // A bad value must not fail finished work.
		console.New(c.Stderr).Text(line)
	}
	return err
}

// Status describes an app as `up --json` does, and fails if its stack has crashed or violated its isolation.
func (c Caller) Status(ctx context.Context, name string) error {
	return c.attached(ctx, "status", name, func(_ context.Context, app *harness.App) error {
		return errors.Join(describe(console.New(c.Stdout), app), app.Err())
	})
}

// Down stops a live stack, and fails as Status does. name is that of an app or of a root.
func (c Caller) Down(ctx context.Context, name string) error {
	return c.runPlain(ctx, "down", func(ctx context.Context, _ *console.Console) error {
		o := harness.DownOptions{Name: name, Repo: c.projectDir()}
		// The socket comes first, because a suite may not look at other roots, and because a clone is no live stack.
		if socket := os.Getenv("SCRATCH_CONTROL"); socket != "" && !c.hasLeftShellsProject() {
			switch app, err := c.find(ctx, name); {
			case err == nil:
				return c.confirm(app.Down(ctx), app.Name()+": its stack is down")
			case errors.Is(err, harness.ErrNoAnswer):
				o.Control = socket
			case !isRoot(name):
				return err
			}
		}
		app, err := harness.Down(ctx, o)
		if errors.Is(err, harness.ErrNoLiveStack) && !isRoot(name) {
			return fmt.Errorf("%w\ndown also takes a root from `scratch list`, of any checkout", err)
		}
		return c.confirm(err, app+": its stack is down")
	})
}

// isRoot reports whether name is the path or the name of a root.
func isRoot(name string) bool {
	if name == "" {
		return false
	}
	roots, _ := harness.List() // without a base there are none
	return slices.ContainsFunc(roots, func(r harness.Root) bool { return filepath.Base(r.Path) == filepath.Base(name) })
}

// Logs shows the log of one app or, with no name, those of the whole stack.
func (c Caller) Logs(ctx context.Context, name string) error {
	return c.attached(ctx, "logs", name, func(ctx context.Context, app *harness.App) error {
		o, err := c.logOptions(name)
		if err != nil {
			return err
		}
		var logs []io.Closer
		defer func() {
			for _, log := range logs {
				log.Close()
			}
		}()
		ctx, outputClosed := context.WithCancel(ctx)
		defer outputClosed()
		out := console.New(&onFailure{c.Stdout, outputClosed})
		o.To = func(app string) io.Writer {
			log := out.Log(app)
			logs = append(logs, log)
			return log
		}
		if err = app.Logs(ctx, o); errors.Is(err, context.Canceled) {
			return nil // A reader such as head has closed the pipe.
		}
		return err
	})
}

func (c Caller) logOptions(name string) (o harness.LogOptions, err error) {
	if text := c.Value(tailFlag); text != "" {
		lines, err := strconv.Atoi(text)
		if err != nil || lines < 0 {
			return o, Usage("%s or %s is %q; use a number of lines", tailFlag.Name, tailFlag.Variable, text)
		}
		o.Tail = &lines
	}
	o.Needs = name == ""
	o.Follow, err = c.Switch(followFlag)
	return o, err
}

// onFailure is a writer that calls failed when a write fails.
type onFailure struct {
	to     io.Writer
	failed func()
}

func (o *onFailure) Write(data []byte) (int, error) {
	n, err := o.to.Write(data)
	if err != nil {
		o.failed()
	}
	return n, err
}

// Env prints the variables that lead to an app, for a shell to evaluate.
func (c Caller) Env(ctx context.Context, name string) error {
	return c.runPlain(ctx, "env", func(ctx context.Context, out *console.Console) error {
		app, err := c.find(ctx, name)
		if err != nil && os.Getenv("SCRATCH_CONTROL") != "" {
			// The shell may have evaluated this verb's output before, for another stack or one that has ended.
			app, err = harness.Find(ctx, harness.FindOptions{App: name, Repo: c.projectDir()})
		}
		if err != nil {
			return err
		}
		given, err := app.Env(ctx)
		if err != nil {
			return err
		}
		vars := map[string]string{shellControl: app.Control()}
		maps.Copy(vars, given)
		var lines strings.Builder
		for _, name := range app.Unset() {
			if _, isGiven := vars[name]; !isGiven && shell.IsVariableName(name) {
				fmt.Fprintf(&lines, "unset %s\n", name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			if shell.IsVariableName(name) { // An app may have variables that no shell can set.
				fmt.Fprintf(&lines, "export %s=%s\n", name, shell.Quote(vars[name]))
			}
		}
		_, err = out.Write([]byte(lines.String()))
		return err
	})
}

// Exec runs a command in an app of a stack that is up or, with no name, in a new sandbox.
func (c Caller) Exec(ctx context.Context, name string, args []string) error {
	if len(args) == 0 {
		return c.Fail("exec", Usage("exec needs a command after --; for a shell, use shell"))
	}
	return c.execute(ctx, console.Subject{Verb: "exec", App: name}, args)
}

// Shell is Exec for the user's shell.
func (c Caller) Shell(ctx context.Context, name string) error {
	return c.execute(ctx, console.Subject{Verb: "shell", App: name}, nil)
}

func (c Caller) execute(ctx context.Context, subject console.Subject, args []string) error {
	c.watch.LeaveKeys = true
	return c.runWithReport(ctx, subject, func(ctx context.Context, p *project.Project, run *console.Run) error {
		quiet, err := c.Switch(quietFlag)
		if err != nil {
			return err
		}
		if quiet {
			run.Quiet()
		}
		o, err := c.execOptions(ctx, p, subject.App)
		if err != nil {
			return err
		}
		o.Args, o.Stdin, o.Stdout, o.Stderr, o.Progress = args, c.Stdin, c.Stdout, c.Stderr, run.Progress
		run.ShowViolationsAtOnce = len(args) == 0
		code, err := harness.Exec(ctx, o)
		if code != 0 && ctx.Err() == nil && (err == nil || harness.ExitCode(err) == 3) {
			err = errors.Join(err, &console.CommandError{Title: run.Title(), Code: code})
		}
		if o.App != nil {
			return err
		}
		return p.LocateTest(err)
	})
}

// execOptions gives a new sandbox the settings under `test`, which is where the advice for its violations puts them.
func (c Caller) execOptions(ctx context.Context, p *project.Project, name string) (harness.ExecOptions, error) {
	if name != "" {
		app, err := c.find(ctx, name)
		return harness.ExecOptions{App: app}, err
	}
	test, err := p.Test()
	if test.Guard == guard.Hook { // That level is only for test runners.
		test.Guard = ""
	}
	return harness.ExecOptions{
		Dir: c.Dir, Repo: p.Dir, Env: test.Env, Pass: test.Pass, Toolchains: test.Toolchains,
		Guard: test.Guard, Fallback: test.Fallback, Allow: test.Allow, Ignore: test.Ignore,
	}, err
}
