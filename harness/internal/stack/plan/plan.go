// Package plan holds the compiled form of a spec: valid, with every default filled in, and never changed afterwards.
// Nothing that runs a stack reads a spec. The package also says which variables each command gets. It does no I/O.
//
// Of the packages that run a stack it imports only event.
package plan

import (
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/installed"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// Kind says what an app's command does.
type Kind string

// The kinds of app. The first three are those of harness.Kind. A Group has no command, and stands for its needs.
const (
	Server Kind = "server"
	Worker Kind = "worker"
	Job    Kind = "job"
	Group  Kind = "group"
)

// An App is a compiled harness.Spec, whose fields explain those of the same names here.
//
// Its JSON form is part of the key of its snapshots. So a field is left out of that form only if it cannot change
// the app's data, or if package layer adds it in another way.
type App struct {
	Name, Repo, Dir string
	// Prefix is in upper case.
	Prefix string
	Kind   Kind
	// Needs are the direct ones, each once.
	Needs []*App `json:"-"`

	// A command that is not set has no words.
	Build, Run  Command
	Init        []Command
	Reset       Command `json:"-"`
	Incremental bool
	OpenStdin   bool
	Suites      []Suite `json:"-"`
	Snapshot    *Snapshot

	Ports       []Port
	Scheme, DSN string
	Password    *string
	Login       *Login
	Databases   *Databases `json:"-"`
	// Database and Username are empty for the defaults in Provision.
	Database, Username string
	Seed               []string
	Provision          Provision
	// Copies has the fixtures and then the templates, each directory before what goes into it.
	Copies  []Copy
	Literal []string
	// Homes are sorted by name.
	Homes []Home

	Access
	Guard    guard.Level
	Fallback guard.Level `json:"-"`
	Software Software
	Display  bool
	User     string

	Ready        ready.Probe   `json:"-"`
	ReadyTimeout time.Duration `json:"-"`
	Paths        string
	SkipPaths    []string
	StopSignal   syscall.Signal
	StopGrace    time.Duration
	// StopForReset is 0 if the app has no such signal.
	StopForReset syscall.Signal `json:"-"`

	Base         root.Base         `json:"-"`
	Keep         root.Keep         `json:"-"`
	Artifacts    []string          `json:"-"`
	ArtifactsDir string            `json:"-"`
	Log          io.Writer         `json:"-"`
	Progress     func(event.Event) `json:"-"`
	Runner       command.Runner    `json:"-"`
}

// Compile compiles a harness.Spec. Package harness sets it, for the other public packages that take a spec.
var Compile func(spec any) (*App, error)

// Access holds the settings that apps and suites have in common: what their commands get, and may use.
type Access struct {
	Env              map[string]string
	Pass, Toolchains []string
	Allow, Ignore    guard.Rules
}

// A Command is the words of a command, in which variables have not been expanded yet.
type Command struct {
	// Key is the path of its setting, as scratch.yaml spells it.
	Key   []string
	Words []string
	// OfSoftware is set if it came with the app's software, and so is not the user's own.
	OfSoftware bool
}

// IsSet reports whether the app has the command.
func (c Command) IsSet() bool { return len(c.Words) > 0 }

// Expand returns the command's arguments. An error has the command's key.
func (c Command) Expand(lookup expand.Lookup) ([]string, error) {
	args, err := expand.Command(c.Words, lookup)
	return args, keyerr.At(err, c.Key...)
}

// A Suite is a compiled harness.Suite.
type Suite struct {
	Name string
	// Key is the path of the suite below its app. Short is set if that key holds only the command.
	Key   []string
	Short bool
	// Run has the key "run", which Locate completes.
	Run       Command
	Timeout   time.Duration
	Unguarded bool
	Access
}

// Label names a suite as `scratch run` takes it.
func (s Suite) Label(app string) string { return strings.TrimSuffix(app+":"+s.Name, ":") }

// Locate gives each error, whose key is that of a setting of the suite, the key below the app.
func (s Suite) Locate(err error) error {
	var errs keyerr.List
	keyerr.Each(err, func(key []string, err error) {
		if s.Short {
			key = nil
		}
		errs.Add(err, slices.Concat(s.Key, key)...)
	})
	return errs.Err()
}

// Snapshot is harness.Snapshot.
type Snapshot struct {
	Inputs  []string
	Expires time.Duration
}

// Software is harness.Software without its commands, which are marked with [Command.OfSoftware].
type Software struct {
	installed.Package
	Version string
	Install string            `json:"-"`
	Advice  map[string]string `json:"-"`
	NoHTTP  bool              `json:"-"`

	OldLoginFiles map[string]string `json:"-"`
	OldBefore     int               `json:"-"`
	// InHome are the parts of its install that lie in the real home. The preflight sets it.
	InHome []string `json:"-"`
}

// Starts reports whether a command starts the first program, which is the server.
func (s Software) Starts(c Command) bool {
	return c.IsSet() && len(s.Programs) > 0 &&
		slices.Contains(installed.Names(s.Programs[0]), filepath.Base(c.Words[0]))
}

// Provision is harness.Provision.
type Provision struct {
	Database, Superuser string
	Query               string `json:",omitempty"`
	Client              string
	Steps               []struct {
		With, Input string
		Run         []string
	}
	Seed       []string
	ReplicaSet string `json:",omitempty"`
}

// Login is harness.Login.
type Login struct {
	User, Query   string
	Files         map[string]string
	Program       string
	Args          []string
	Conflicts     []string
	Env           map[string]string
	Pattern, Rule string
	Clients       map[string]string
}

// Starts reports whether a command starts the program that takes Args.
func (l *Login) Starts(c Command) bool {
	return c.IsSet() && slices.Contains(installed.Names(l.Program), filepath.Base(c.Words[0]))
}

// Databases is harness.Databases.
type Databases struct {
	Client                []string
	Env                   map[string]string
	Echo                  string
	Prepare, Create, Drop string
}

// MainPort is the key of a server's first port.
const MainPort = "default"

// A Port is one of an app's ports.
type Port struct {
	// Key tells it from the app's other ports. Name is what dev-ports.yaml calls it.
	Key, Name string
	// Fixed is the number that means this port inside the stack and its tests, or 0.
	Fixed int
}

// FixedPorts returns the fixed ports of the app and of all that it needs.
func (a *App) FixedPorts() (numbers []int) {
	for _, member := range a.Stack() {
		for _, port := range member.Ports {
			if port.Fixed != 0 {
				numbers = append(numbers, port.Fixed)
			}
		}
	}
	return numbers
}

// A Copy is an entry of fixtures or of templates.
type Copy struct {
	Place, Source string
	IsTemplate    bool
}

// Key is the path of the entry.
func (c Copy) Key() []string {
	if c.IsTemplate {
		return []string{"templates", c.Place}
	}
	return []string{"fixtures", c.Place}
}

// A HomeKind says where a home lies, in the words of event.StatePath.
type HomeKind string

// The kinds of home.
const (
	InRoot HomeKind = "scratch root"
	Shared HomeKind = "shared home"
	Given  HomeKind = "given root"
)

// A Home is one of an app's state directories.
type Home struct {
	Name string
	Kind HomeKind
	// Place is relative to the root, or is the path of a given root. The caller's variables expand in it.
	Place string
}

// CheckPlace accepts a relative path that stays in the root. It does not follow symlinks.
func CheckPlace(place string) error {
	first, _, _ := strings.Cut(filepath.ToSlash(filepath.Clean(place)), "/")
	switch {
	case !filepath.IsLocal(place) || first == "~" || strings.ContainsRune(place, 0):
		const advice = "use a relative path without .., and home/ for the scratch home"
		return fmt.Errorf("%q is not a place inside the root; %s", place, advice)
	case strings.EqualFold(first, root.Private):
		return fmt.Errorf("%s is the harness's own folder; choose another place", root.Private)
	}
	return nil
}

// Commands yields every command that runs in the app's own sandbox. Those are all but its build and its suites.
func (a *App) Commands() iter.Seq[Command] {
	all := slices.Concat([]Command{a.Run}, a.Init, []Command{a.Reset})
	for _, words := range a.Ready.Commands() {
		all = append(all, Command{Key: []string{"ready", "command"}, Words: words})
	}
	return slices.Values(slices.DeleteFunc(all, func(c Command) bool { return !c.IsSet() }))
}

// Setup returns the commands that make the app's data: its init commands, and then its own.
func (a *App) Setup() []Command { return append(slices.Clone(a.Init), a.Run) }

// WithSetup returns a copy of the app in which change has rewritten the words of each command of [App.Setup].
func (a App) WithSetup(change func(Command) []string) *App {
	a.Init = slices.Clone(a.Init)
	for i, c := range a.Init {
		a.Init[i].Words = change(c)
	}
	a.Run.Words = change(a.Run)
	return &a
}

// RunsOnlySoftware reports whether none of the commands in the app's sandbox is the user's own.
func (a *App) RunsOnlySoftware() bool {
	for c := range a.Commands() {
		if !c.OfSoftware {
			return false
		}
	}
	return true
}

// StaysUp reports whether the app has a process once it is ready.
func (a *App) StaysUp() bool { return a.Kind == Server || a.Kind == Worker }

// RunsInRoot reports whether the app's working directory is in its root.
func (a *App) RunsInRoot() bool {
	return strings.HasPrefix(a.Dir, "$SCRATCH_ROOT") || strings.HasPrefix(a.Dir, "${SCRATCH_ROOT}")
}

// HasPassword reports whether the app is a service that asks for a password.
func (a *App) HasPassword() bool { return a.Login != nil && (a.Password == nil || *a.Password != "") }

// Stack lists the app and all that it needs: each once, and after those that it needs.
func (a *App) Stack() (all []*App) {
	seen := map[*App]bool{}
	var visit func(*App)
	visit = func(one *App) {
		seen[one] = true
		for _, need := range one.Needs {
			if !seen[need] {
				visit(need)
			}
		}
		all = append(all, one)
	}
	visit(a)
	return all
}

// NeedNames names the apps that the app needs, directly or not, the nearest first.
func (a *App) NeedNames() (names []string) {
	seen := map[*App]bool{}
	for queue := slices.Clone(a.Needs); len(queue) > 0; queue = queue[1:] {
		if need := queue[0]; !seen[need] {
			seen[need], names, queue = true, append(names, need.Name), append(queue, need.Needs...)
		}
	}
	return names
}
