package harness

import (
	"io"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"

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
// Commands are lists of words. In each word, and in Env, Allow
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

	// Port is the app's name in dev-ports.yaml. Default: Name. A number, such as "5432", is a fixed port instead:
	// inside the stack and its tests, that TCP port on loopback means this app.
	Port string
	// Ports names further ports, given as $PORT_<NAME>. A number is a fixed port, as in Port.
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
	// EnvDefaults is Env for the variables that neither Env, the harness nor an app of the stack sets. So a PORT or a
	// DB_DSN in it has no effect. scratch.yaml reads it from env_file.
	EnvDefaults map[string]string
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
	// Databases is set for a service that can copy a database within one server.
	Databases *Databases
	// Version chooses among the installs of a service: "17" matches 17.2. Default: the first install that is found.
	Version string
	// Database is the database in a service's DSN. Username is the account in it, and has the service's password.
	// In an SQL server it owns that database and is no superuser. Default: the usual database, and the superuser.
	Database, Username string
	// Seed lists patterns, relative to Repo, for the files that are loaded into a service's new database. The patterns
	// are taken in order, and the files of each in the order of their names. The snapshot keeps the result.
	Seed []string
	// Provision is set for a service that takes Database, Username or Seed.
	Provision *Provision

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

// Kind says what an app's command does. The empty string means Server.
type Kind string

// The values of [Spec.Kind].
const (
	// Server listens on its $PORT until it is stopped.
	Server Kind = "server"
	// Worker runs until it is stopped, and has no $PORT. Without a probe it is ready once it has started.
	Worker Kind = "worker"
	// Job runs to its end, and has no $PORT. It is ready once it has exited with 0.
	Job Kind = "job"
)

// Snapshot keeps the roots of an app and of all that it needs, as they are once it is ready. Later runs and resets
// start from that, without their Init and their jobs. It is made anew when one of those apps changes: its spec, its
// fixtures, its build's output, a program or a file that its commands name or, at level kernel, use, or Inputs.
//
// Below level kernel the files that commands read are not recorded. There a job, an app with an Init of its own, and an
// app that has Snapshot and is not a ready-made service are each in a snapshot only if they list Inputs.
//
// A snapshot holds files. The apps are stopped while it is made, and lose what they keep only in memory.
type Snapshot struct {
	// Inputs are further files and directories that the data depends on, relative to Spec.Repo.
	// In them * matches within one element, and ** any number of elements.
	Inputs []string
	// Expires is how long the snapshot is used, because seeds read the clock. Default: 24 hours if it holds the data of
	// a job or of an app's own Init, and otherwise no limit.
	Expires time.Duration
}

// Suite is a command that tests a running app.
type Suite struct {
	// Name tells it from the app's other suites. The one without a name stands for [Spec.Suite].
	Name string
	// Run is the command. Only the suite without a name may leave it to SuiteOptions.Args.
	Run []string
	// Timeout ends the suite and fails it. Default: no limit.
	Timeout time.Duration
	// Env adds variables.
	Env map[string]string
	// EnvDefaults is as in [Spec]. It wins over the app's EnvDefaults, but not over the app's Env.
	EnvDefaults map[string]string

	// Unguarded runs the suite without the guard, in the caller's environment and home. The stack's addresses and the
	// app's Env still replace the caller's values.
	//
	// Default: it runs as a test under guard.Standard, with a built environment and the app's Env, in a scratch home,
	// and at the app's guard level. It may connect to its stack, and write in that stack's roots.
	Unguarded bool
	// These are as in [Spec], and cannot be used with Unguarded.
	Pass, Toolchains []string
	Allow, Ignore    guard.Rules
}

// Login says how a service is given its password, and how clients log in. Package services fills it in.
// With an empty [Spec.Password], Args do not apply.
//
// In Files, Env and Clients the same variables expand as in [Spec.DSN]. So do $PASSWORD_QUOTED, in double quotes,
// $PASSWORD_SHA256, in hexadecimal, and the hashes $PASSWORD_POSTGRES, $PASSWORD_MD5, $PASSWORD_MYSQL and
// $PASSWORD_MOSQUITTO, for a server that may run as nobody.
type Login struct {
	// User is the account that has the password. Both are added to the DSN, with the URL parameter Query.
	// Default: the DSN holds no password.
	User, Query string
	// Files are written, by name, to the directory $LOGIN, which only the app's account can read.
	Files map[string]string
	// Args are added to each command of Init and Run that starts Program. They name Files, and never hold the password,
	// because every user of the machine can read a process's arguments.
	Program string
	Args    []string
	// Conflicts are the flags of Program that cannot be used together with Args.
	Conflicts []string
	// Env adds variables for the service.
	Env map[string]string
	// Pattern is a regular expression for the passwords that the server accepts, and Rule says it in words.
	Pattern, Rule string
	// Clients are the variables that the service's usual clients read. The apps, builds and suites of a stack get those
	// that only one of its services gives. An empty one is not taken from the caller.
	Clients map[string]string
}

// Databases says how a service copies a database for [App.Database]. Package services fills it in.
type Databases struct {
	// Client reads scripts on its standard input, and prints only errors. Env adds variables for it.
	// In both the same variables expand as in [Spec.DSN], and $TEMPLATE is the name of the DSN's database.
	Client []string
	Env    map[string]string
	// Echo is the client's command that prints its argument on a line.
	Echo string
	// Prepare runs once, and makes the DSN's database a template. Create and Drop act on the database named $COPY.
	// Prepare and Create may print "directory: PATH", the place of the new database's files. The template's files then
	// move out, and each copy is lent a set of them. In Drop, $DIR is the last element of the copy's PATH.
	Prepare, Create, Drop string
}

// ParseCommand turns a command string, as scratch.yaml has them, into the words for a field such as [Spec.Run].
// A plain command, which has only words, quotes and variables, gives its own words. A string with any other shell
// syntax becomes the script of sh -euc.
func ParseCommand(line string) ([]string, error) { return expand.Parse(line) }
