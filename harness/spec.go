package harness

import (
	"io"
	"time"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// Values of [Spec.Homes], besides paths.
const (
	// Scratch is a directory of its own in the root. The empty string means the same.
	Scratch = "scratch"
	// Shared is a directory under the base that every run of this checkout gets.
	// It is a cache: the system may clear it.
	Shared = "shared"
)

// Keep says when the root of a run stays, for a look at what is in it.
// The empty string means what SCRATCH_KEEP says, which by default is never.
type Keep string

// The values of [Keep].
const (
	KeepNever  Keep = "never"
	KeepFailed Keep = "failed"
	KeepAlways Keep = "always"
)

// Spec describes an app. Only Name and Run are required. A spec with
// Needs and no Run is a group, which only stands for the apps that it needs.
//
// Commands are lists of words; no shell runs. In each word, and in Env, Allow
// and Ignore, $NAME, ${NAME} and ${NAME:-default} expand from the variables that
// the command gets, $$ is a dollar, and an unknown name is an error.
// The script after a shell's -c is left to that shell. [ParseCommand] makes the words from a string.
type Spec struct {
	// Name starts the root's name and, by default, names the port.
	Name string
	// Repo is the directory where relative paths start. Default: the working directory.
	Repo string
	// Dir is where commands run. If it starts with $SCRATCH_ROOT, Build and
	// Suite run in Repo. Default: Repo.
	Dir string
	// Prefix starts <PREFIX>_ROOT and <PREFIX>_<HOME>_DIR. Default: FLEET.
	Prefix string

	// Build runs first, unguarded, in the caller's environment with the stack's addresses and Env on top.
	// It leaves its output in $SCRATCH_BUILD, of which the app gets a copy.
	Build []string
	// Incremental keeps $SCRATCH_BUILD when the checkout has changed, and trusts the build tool to replace all that is
	// out of date. Default: it is emptied then.
	Incremental bool
	// Init runs in the scratch environment, once per root and not on restart.
	Init [][]string
	// Run is the app.
	Run []string
	// Kind says what Run does. Default: Server.
	Kind Kind
	// OpenStdin gives Run a standard input that stays open, for a program that
	// exits at the end of its input. Default: the null device.
	OpenStdin bool
	// Suite is what [Run] starts once the app is ready, under the guard. It is short for a [Suite] that has only Run.
	Suite []string
	// Suites are suites with names, and with settings of their own.
	Suites []Suite

	// Snapshot lets later runs and resets skip Init and the jobs. Default: none.
	Snapshot *Snapshot
	// Reset is what [App.Reset] runs, in the scratch environment, in place of
	// stopping the app and putting its root back. ReadyTimeout bounds it.
	Reset []string

	// Needs are booted first and stopped last. An app that several need boots
	// once. One without a Repo, Base, Keep or Runner has those of the app that
	// needs it. Every app, build and suite of the stack gets $<NAME>_PORT,
	// $<NAME>_URL and $<NAME>_ROOT for each of its apps, and may connect to it.
	Needs []Spec

	// Port is the app's name in dev-ports.yaml. Default: Name.
	Port string
	// Ports names further ports, given as $PORT_<NAME>.
	Ports []string
	// Scheme is http or https, for probes, the proof and the app's URL. Any
	// certificate is accepted. Default: http.
	Scheme string

	// Fixtures maps a place in the root to the file or directory copied there.
	// Variables expand in the source's path.
	Fixtures map[string]string
	// Templates is the same, with variables expanded in every file.
	Templates map[string]string
	// Literal lists the names that stay as they are in templates, such as host for
	// $host. With "*", all but the app's variables stays, and so does $$.
	Literal []string
	// Homes maps a home's name to Scratch, Shared, a place in the root that
	// starts with ./, or an absolute or ~ path, which is never deleted.
	Homes map[string]string

	// Env adds variables.
	Env map[string]string
	// Pass names the variables taken from the caller, besides PATH and CI. It never replaces an address of the stack.
	Pass []string
	// Toolchains adds what go, rust, node, python, java, chromium or playwright needs under a scratch home.
	Toolchains []string
	// Software is the installed package that Run and Init start, if the harness should look for it.
	Software Software
	// Display gives the app and its suites a private X server and session bus, on Linux. They stay up during a restart
	// or a reset. A failure saves a screenshot among the artifacts.
	Display bool
	// User is the account that the app runs as when the caller is root.
	User string

	// Ready says when the app is up. Default: ready.TCP().
	Ready ready.Probe
	// ReadyTimeout bounds the wait for Ready, or for the end of a job. Default: one minute.
	ReadyTimeout time.Duration

	// DSN is what a client connects to, such as redis://127.0.0.1:$PORT. Only $PORT, $PORT_<NAME> and
	// $SCRATCH_ROOT expand in it, and for a service $PASSWORD and $PASSWORD_URL, escaped for a URL. If it names
	// neither, the password is added. It is given as $<NAME>_DSN and by [App.DSN]. Default: none.
	DSN string
	// Password is a service's password: new("secret") for a known one, and new("") for none. It is given as
	// $<NAME>_PASSWORD and by [App.Password]. Default: a random one, which stays the same in this checkout.
	Password *string
	// Login is set for a service that can ask for a password.
	Login *Login

	// Paths is the endpoint that lists the app's state paths. Default: none.
	Paths string
	// SkipPaths names keys of that reply, and homes, that the proof skips.
	SkipPaths []string

	// Guard is the level. Default: guard.Auto.
	Guard guard.Level
	// Fallback is the weakest level that guard.Auto may settle for on a machine that has nothing better.
	// Default: none, so the start fails there.
	Fallback guard.Level
	// Allow widens the policy. What Ignore lists stays denied but fails nothing.
	Allow, Ignore guard.Rules

	// StopSignal is a name such as INT or SIGINT. Default: TERM.
	StopSignal string
	// StopGrace is the time between that signal and KILL. Default: 3 seconds.
	StopGrace time.Duration
	// StopForReset replaces StopSignal in a reset, which discards the app's root and so need not wait for it to be
	// saved. An app that has artifacts, or may write outside its root, still gets StopSignal.
	StopForReset string

	// Base is the directory that holds the root and the caches. It must be outside
	// the real home. Default: SCRATCH_BASE, else a short one for each user.
	Base string
	// Keep says when the root stays after the run. Default: SCRATCH_KEEP, else never.
	Keep Keep

	// Artifacts are patterns, relative to the root, for the files to save once the
	// app has stopped. * matches within one element and ** any number of them; a
	// directory covers what is below it.
	Artifacts []string
	// ArtifactsDir receives the logs and the Artifacts of this app and those it
	// needs, in a new directory. Default: SCRATCH_ARTIFACTS, else they are not saved.
	ArtifactsDir string

	// Log receives the app's output as it is written. Default: nothing does.
	Log io.Writer
	// Progress is told of each step, for this app and for those it needs that
	// have no Progress of their own. Calls never overlap, and must not call
	// the App. Default: nothing does.
	Progress func(Event)
	// Runner starts every process. Default: command.Supervised.
	Runner command.Runner
}
