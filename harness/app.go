package harness

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
)

// App is a booted app, from [Start] or [Attach]. It is safe for concurrent use.
type App struct {
	// One of these is set.
	local  *instance
	remote *remote

	// Once the app is booted, only its BaseURL changes.
	mu   sync.Mutex
	info appInfo
}

// appInfo is an app as the control socket describes it.
type appInfo struct {
	Name    string            `json:"name"`
	BaseURL string            `json:"baseURL"`
	Root    string            `json:"root"`
	Ports   map[string]int    `json:"ports"`
	Homes   map[string]string `json:"homes"`
	Control string            `json:"control"`
	Log     string            `json:"log"`
	DSN     string            `json:"dsn,omitempty"`
	Group   bool              `json:"group,omitempty"`
	// Password and Clients are set for an app that has a Login.
	Password string            `json:"password,omitempty"`
	Clients  map[string]string `json:"clients,omitempty"`
	// NeedNames names the apps that it needs, directly or not.
	NeedNames []string `json:"needNames,omitempty"`
	// Tag marks the processes of the root, and OwnEnv holds the values of Spec.Env. Suites need both.
	Tag    uint64            `json:"tag,string,omitempty"`
	OwnEnv map[string]string `json:"ownEnv,omitempty"`
	// Display holds the variables that lead to the app's display, if it has one.
	Display map[string]string `json:"display,omitempty"`
}

func (a *App) describe() appInfo {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.info
}

// describeStack describes every app of the stack, each after those it needs as far as that is known.
func (a *App) describeStack() (apps []appInfo) {
	if a.local != nil {
		for _, one := range a.local.stack.apps {
			apps = append(apps, one.app.describe())
		}
		return apps
	}
	for _, need := range slices.Backward(a.Needs()) {
		apps = append(apps, need.describe())
	}
	apps = append(apps, a.describe())
	for _, other := range a.remote.stack {
		if !slices.ContainsFunc(apps, func(known appInfo) bool { return known.Name == other.Name }) {
			apps = append(apps, other)
		}
	}
	return apps
}

// update changes the description, which the other apps of the stack read while they start.
func (a *App) update(change func(*appInfo)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.info)
}

func (a *App) setBaseURL(url string) { a.update(func(info *appInfo) { info.BaseURL = url }) }

// Name is the app's name.
func (a *App) Name() string { return a.info.Name }

// BaseURL is the address that answered, such as http://127.0.0.1:15100, with no slash at its end.
// It is empty for a worker, a job and a group.
func (a *App) BaseURL() string { return a.describe().BaseURL }

// Root is the scratch root, free of links.
func (a *App) Root() string { return a.info.Root }

// Path is a path in the root.
func (a *App) Path(elem ...string) string { return filepath.Join(a.Root(), filepath.Join(elem...)) }

// Home is the directory of a declared home, or "".
func (a *App) Home(name string) string { return a.info.Homes[name] }

// Port is the app's $PORT, or 0 if it has none.
func (a *App) Port() int { return a.info.Ports[mainPort] }

// Ports holds the app's further ports by name, and its $PORT under "default".
func (a *App) Ports() map[string]int { return maps.Clone(a.info.Ports) }

// Control is the path of the control socket, which a suite gets as SCRATCH_CONTROL.
func (a *App) Control() string { return a.info.Control }

// LogPath is the file that holds the output of the build, of init and of the app.
func (a *App) LogPath() string { return a.info.Log }

// Need is an app that this one needs, directly or not, or nil. It stops with
// the app that was started, and shares its Prove, Died and Err.
func (a *App) Need(name string) *App {
	if a.remote != nil {
		return appNamed(name, a.remote.known)
	}
	return appNamed(name, a.Needs())
}

func appNamed(name string, apps []*App) *App {
	if i := slices.IndexFunc(apps, func(a *App) bool { return a.Name() == name }); i >= 0 {
		return apps[i]
	}
	return nil
}

// Needs lists the apps that this one needs, directly or not. See [App.Need].
func (a *App) Needs() (needs []*App) {
	if a.remote != nil {
		return slices.Clone(a.remote.needs)
	}
	for queue := slices.Clone(a.local.needs); len(queue) > 0; queue = queue[1:] {
		if need := queue[0]; !slices.Contains(needs, need.app) {
			needs = append(needs, need.app)
			queue = append(queue, need.needs...)
		}
	}
	return needs
}

// Restart stops the app and boots it again in the same root, on the same ports,
// without Init; a job runs again, and a group restarts its servers and workers. It returns once the app is ready and
// proven. A failure also shows in Err.
func (a *App) Restart(ctx context.Context) error {
	if a.remote != nil {
		return a.ask(ctx, "POST", "/restart")
	}
	return a.local.restartEach(ctx, (*instance).restart)
}

// Prove reads the paths endpoints of the app and its needs again. A failure also shows in Err.
func (a *App) Prove(ctx context.Context) error {
	if a.remote != nil {
		return a.ask(ctx, "POST", "/prove")
	}
	return a.local.stack.prove(ctx)
}

// Died is closed when the app, or one that it needs, ends without being told to or fails to restart.
func (a *App) Died() <-chan struct{} {
	if a.remote != nil {
		return a.remote.died()
	}
	return a.local.stack.died.channel()
}

// Err joins every crash, failed proof and violation so far, of the app and its
// needs. It holds any violation that was committed before the call.
func (a *App) Err() error {
	if a.remote != nil {
		return a.ask(context.Background(), "GET", "/app")
	}
	return a.local.stack.err()
}

// Stop proves the app and its needs once more, as [With] does. It then ends the
// app and its needs, removes their roots, and returns Err with any failure to
// clean up. It takes bounded time, and does all this even if the context has
// ended. It may be called twice. For an attached app or a need it does nothing.
func (a *App) Stop(context.Context) error {
	if a.remote != nil || a.local != a.local.stack.main() {
		return nil
	}
	return a.local.stack.stop(stopOptions{prove: true})
}
