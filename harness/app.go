package harness

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/internal/stack"
	"github.com/scratchkit/scratchkit/harness/internal/stack/control"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// App is a booted app, from [Start], [Attach] or [Find]. It is safe for concurrent use.
type App struct {
	stack control.Handle
	name  string
	// all maps the name of each app of the stack that has been asked for to its *App.
	all *sync.Map
	// owned is set for the app that this process has started, and so must stop.
	owned *stack.Stack
}

func newApp(handle control.Handle, name string) *App {
	return (&App{stack: handle, all: new(sync.Map)}).peer(name)
}

// peer returns an app of the same stack.
func (a *App) peer(name string) *App {
	peer, _ := a.all.LoadOrStore(name, &App{stack: a.stack, name: name, all: a.all})
	return peer.(*App)
}

func (a *App) info() plan.Info { return control.Describe(a.stack, a.name) }

// Name is the app's name.
func (a *App) Name() string { return a.name }

// BaseURL is the address that answered, such as http://127.0.0.1:15100, with no slash at its end.
// It is empty for a worker, a job and a group. For a service that speaks no HTTP, it is the DSN without the password.
func (a *App) BaseURL() string { return a.info().BaseURL }

// DSN is what a client connects to, such as postgres://postgres:PASSWORD@127.0.0.1:15100/postgres.
// It is empty unless the spec has one, as those of package services do.
func (a *App) DSN() string { return a.info().DSN }

// Password is the service's password, or "" if it has none. The DSN holds it too, except that of S3.
func (a *App) Password() string { return a.info().Password }

// Root is the scratch root, free of symlinks.
func (a *App) Root() string { return a.info().Root }

// Path is a path in the root.
func (a *App) Path(elem ...string) string { return filepath.Join(a.Root(), filepath.Join(elem...)) }

// Home is the directory of a declared home, or "".
func (a *App) Home(name string) string { return a.info().Homes[name] }

// Port is the app's $PORT, or 0 if it has none.
func (a *App) Port() int { return a.info().Ports[plan.MainPort] }

// Ports holds the app's further ports by name, and its $PORT under "default".
func (a *App) Ports() map[string]int { return maps.Clone(a.info().Ports) }

// Control is the path of the control socket, which a suite gets as SCRATCH_CONTROL.
func (a *App) Control() string { return a.info().Control }

// LogPath is the file that holds the output of the build, of init and of the app.
func (a *App) LogPath() string { return a.info().Log }

// Env returns the variables that lead a client to the app: the stack's addresses, those that a suite gets, and the
// app's own Env. It leaves out those that place the scratch home.
func (a *App) Env(ctx context.Context) (map[string]string, error) { return a.stack.Env(ctx, a.name) }

// Unset names the variables that a client removes from its own environment before it adds [App.Env], because they
// could lead it elsewhere. PGHOSTADDR, for example, wins over PGHOST.
func (a *App) Unset() []string { return plan.NewAddresses(a.stack.Apps()).Hidden() }

// Need is an app that this one needs, directly or not, or nil. It stops with
// the app that was started, and shares its Prove, Died and Err.
func (a *App) Need(name string) *App {
	if !slices.Contains(a.info().NeedNames, name) {
		return nil
	}
	return a.peer(name)
}

// Needs lists the apps that this one needs, directly or not. See [App.Need].
func (a *App) Needs() (needs []*App) {
	for _, name := range a.info().NeedNames {
		needs = append(needs, a.peer(name))
	}
	return needs
}

// Restart stops the app and boots it again in the same root, on the same ports,
// without Init; a job runs again, and a group restarts its servers and workers. It returns once the app is ready and
// proven. A failure also shows in Err.
func (a *App) Restart(ctx context.Context) error { return a.stack.Restart(ctx, a.name, false) }

// Rebuild is [App.Restart], with the app's Build before it. If the build fails, the app keeps running as it was, and
// the failure does not show in Err. In a live stack it is [App.Converge] with Restart.
func (a *App) Rebuild(ctx context.Context) error { return a.stack.Restart(ctx, a.name, true) }

// ConvergeOptions says what [App.Converge] does besides.
type ConvergeOptions struct {
	// Start also boots the apps that are halted or have crashed. Otherwise a halted app stays down, and one that has
	// crashed boots only if it has changed, or if an app that needs it boots.
	Start bool
	// Restart restarts this app even if it has not changed.
	Restart bool
	// Reset applies every change with an [App.Reset], and so gives up the data.
	Reset bool
	// Progress, if set, receives the steps and notices of the work.
	Progress func(Event)
}

// Converge brings the live stack of the app up to date, and keeps its data. The stack gets its spec again from
// [UpOptions.Reload], and runs the builds. It then starts the apps that were added, stops those that were removed, and
// restarts each app, or runs each job again, whose settings, variables or build have changed, or a file that it read.
// An app that was removed keeps its data until a reset, in case it comes back.
//
// After a bad spec or a failed build the stack is as it was. So it is after a change that only a reset can apply, such
// as one of Init, Fixtures or Seed, which gives a [ConfigError]. A boot that fails also shows in Err.
//
// A stack that [Up] does not hold was built for its one run. There Converge does only what Restart or Reset asks for.
func (a *App) Converge(ctx context.Context, o ConvergeOptions) error {
	c := control.Convergence{CallerEnv: os.Environ(), Start: o.Start, Reset: o.Reset}
	if o.Restart {
		c.Restart = a.name
	}
	return a.stack.Converge(ctx, c, o.Progress)
}

// Halt stops the app and keeps its data and its ports, for a test of an outage. The apps that need it go on running.
// For a group it stops each server and worker. It does nothing if the app is halted already, and refuses a job.
//
// A halted app is no failure. It stays down until [App.Resume], [App.Restart] or [App.Reset].
func (a *App) Halt(ctx context.Context) error { return a.stack.Halt(ctx, a.name) }

// Resume boots an app that is halted or has crashed, as [App.Restart] does. It does nothing if the app runs.
func (a *App) Resume(ctx context.Context) error { return a.stack.Resume(ctx, a.name) }

// Halted reports whether [App.Halt] has stopped the app. For an attached app, that is as of the stack's latest answer.
func (a *App) Halted() bool { return a.info().Halted }

// Reset puts every app of the stack back as it was when it was first ready, on the same ports, and returns once all are
// ready and proven. It does the same whichever app of the stack it is called on.
//
// An app with [Spec.Reset] runs that command. Any other is stopped and booted again, with its root from a [Snapshot]
// or else populated anew, which repeats Init and the jobs. Shared homes and given roots are not touched.
//
// A reset that fails, or whose context ends, after it has stopped an app fails the run, and so also shows in Err.
func (a *App) Reset(ctx context.Context) error { return a.stack.Reset(ctx) }

// Database returns the DSN of a fresh copy of the app's database. The copy has the data that the app had when the stack
// was first ready, whatever has been done to the app since. The context bounds only the wait for it.
//
// The copy lasts until drop is called, this process ends or the stack stops. A restart or a reset does not touch it.
// Copies of a PostgreSQL database share a second server, and so share its roles. For any other app with a DSN, each
// copy is a server of its own.
func (a *App) Database(ctx context.Context) (dsn string, drop func(), err error) {
	return a.stack.Database(ctx, a.name, false)
}

// KeptDatabase is [App.Database] for a copy that outlasts this process. It lasts until the stack is reset, stops,
// or converges to a change.
func (a *App) KeptDatabase(ctx context.Context) (dsn string, err error) {
	dsn, _, err = a.stack.Database(ctx, a.name, true)
	return dsn, err
}

// Prove reads the paths endpoints of the app and its needs again. A failure also shows in Err.
func (a *App) Prove(ctx context.Context) error { return a.stack.Prove(ctx) }

// Died is closed when the app, or one that it needs, ends without being told to or fails to restart.
func (a *App) Died() <-chan struct{} { return a.stack.Died() }

// Err joins every crash, failed proof and violation so far, of the app and its
// needs. It holds any violation that was committed before the call.
func (a *App) Err() error { return a.stack.Err() }

// Stop proves the app and its needs once more, as [With] does. It then ends the
// app and its needs, removes their roots, and returns Err with any failure to
// clean up. It takes bounded time, and does all this even if the context has
// ended. It may be called twice. For an attached app or a need it does nothing.
func (a *App) Stop(context.Context) error {
	if a.owned == nil {
		return nil
	}
	return a.owned.Stop(true, false)
}

// Down stops the live stack that the app is part of, as [App.Stop] does, and returns once its roots are gone.
// It refuses a stack that [Up] does not hold.
func (a *App) Down(ctx context.Context) error { return a.stack.Down(ctx) }
