package project

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// This file is the one table of keys: the loader reads by it, and a test
// derives the JSON Schema and the manual's reference from it.

func fileShape(p *Project) shape {
	test := testShape(new(tests))
	readTest := test.read
	test.read = func(_ place, n *yamltree.Node) {
		p.test.line, p.test.node = n.Line, n
		readTest(place{p: p, owner: &p.test}, n)
	}
	return object(
		key{"version", choice(func(string) {}, "1"), "The version of this format."},
		key{"guard", level(&p.guard),
			"The guard level, unless an app, test or a suite sets its own. Default: auto."},
		key{"fallback", choice(func(name string) { p.fallback = guard.Level(name) },
			string(guard.Hook), string(guard.Landlock), string(guard.Env)),
			"The weakest guard level to accept on a machine that has nothing better. Default: none."},
		key{"prefix", text(&p.prefix),
			"The start of the variables <PREFIX>_ROOT and <PREFIX>_<HOME>_DIR. Default: FLEET."},
		key{"apps", named(func() shape { return appShape(new(app)) }, func(_ place, pair yamltree.Pair) (shape, place) {
			return appShape(new(app)), place{p: p, owner: p.apps.add(pair)}
		}), "The apps that can be booted, by name."},
		key{"test", test, "The policy for Go unit tests, and the suites of other runners."},
	)
}

func appShape(a *app) shape {
	s := &a.spec
	return object(append([]key{
		{"build", withoutContext(command(&s.Build)),
			"Runs first, unguarded, in the caller's environment. Leave the outputs in $SCRATCH_BUILD."},
		{"incremental", onOrOff(&s.Incremental),
			"Keeps $SCRATCH_BUILD when the checkout has changed, and trusts the build tool."},
		{"init", commands(&s.Init), "Commands that run under the guard before the first boot, once for each root."},
		{"run", command(&s.Run), "The app's command. An app with needs and no command is a group."},
		{"kind", choice(func(kind string) { s.Kind = harness.Kind(kind) },
			string(harness.Server), string(harness.Worker), string(harness.Job)),
			"A worker has no port. A job runs to its end, and is ready if it exits 0. Default: server."},
		{"stdin", choice(func(state string) { s.OpenStdin = state == "open" }, "open", "closed"),
			"With open, the app's standard input never ends. Default: closed."},
		{"use", serviceName(&a.use), "A ready-made service: fills in the keys that the app does not set."},
		{"args", arguments(&a.args), "More arguments for the service's server."},
		{"version", text(&s.Version),
			"Chooses among the service's installs: 17 matches 17.2. Default: the first found."},
		{"database", text(&s.Database), "The database in the service's DSN. Default: the service's usual one."},
		{"username", text(&s.Username),
			"The service's account. In SQL it owns the database and is no superuser. Default: the superuser."},
		{"seed", texts(&s.Seed), "Files that are loaded once into the service's database, and kept in its snapshot. " +
			"The files of a pattern are loaded in name order."},
		{"dsn", text(&s.DSN),
			"What clients connect to, given as $<NAME>_DSN. $PORT, $PORT_<NAME> and $SCRATCH_ROOT expand. " +
				"A service's password is added, or goes where $PASSWORD or $PASSWORD_URL stands."},
		{"password", scalar("text", "a string", func(password string) error { s.Password = &password; return nil }),
			`The service's password, as it is written, or "" for none. ` +
				`Default: a random one, private to the checkout.`},
		{"platform", object(
			key{"server", text(&a.platform.Server), "The server's program."},
			key{"product", text(&a.platform.Product), "The value of --product."},
			key{"vault", text(&a.platform.Vault), "The vault fixture, copied into the root."},
			key{"dist", text(&a.platform.Dist), "The web assets, copied into the root."},
			key{"schedule", duration(&a.platform.Schedule), "The value of --backup-schedule."},
			key{"health", text(&a.platform.Health), "The readiness endpoint. Default: /healthz."},
			key{"paths", text(&a.platform.Paths), "The paths endpoint. Default: /api/paths."},
			key{"args", arguments(&a.platform.Args), "More arguments for the server."},
		), "A platform server: fills in run, ready and paths."},
		{"suite", onlySuite(s), "Runs once the app is ready: a command, or a map as in suites."},
		{"suites", namedSuites(s),
			"Suites by name, for scratch run APP:NAME. Without suite, scratch run APP runs all."},
		{"snapshot", snapshot(&s.Snapshot),
			"Keeps the roots of the app and its needs once it is ready, so later runs and resets skip init and jobs."},
		{"reset", command(&s.Reset), "Resets the app in place, without a restart."},
		{"needs", texts(&a.needs), "Apps that boot before this one, and stop after it."},
		{"dir", text(&s.Dir), "Where the commands run. If that is in the root, the build and the suite run in the " +
			"repo. Default: the directory of this file."},
		{"port",
			withoutMapping(scalar("text", "a name or a number", func(name string) error { s.Port = name; return nil })),
			"The app's name in dev-ports.yaml, or a fixed port such as 5432. Default: the app's own name."},
		{"ports", withoutMapping(texts(&s.Ports)),
			"Names of more ports, given as $PORT_<NAME>. A number is a fixed port."},
		{"scheme", choice(func(scheme string) { s.Scheme = scheme }, "http", "https"),
			"For probes, the proof and the app's URL. Any certificate is accepted. Default: http."},
		{"fixtures", textMap(&s.Fixtures), "Maps a place in the root to the file or directory that is copied there."},
		{"templates", textMap(&s.Templates),
			"The same as fixtures, with variables expanded in every file of up to 16 MiB."},
		{"literal", texts(&s.Literal),
			"Names that stay as they are in templates, such as host for $host. \"*\" is all but the app's variables."},
		{"artifacts", texts(&s.Artifacts),
			"Patterns with * and ** for the files in the root that SCRATCH_ARTIFACTS receives."},
		{"homes", textMap(&s.Homes),
			"Maps a home's name to scratch, shared, a ./ place in the root, or an absolute or ~ path."},
		{"display", onOrOff(&s.Display), "Gives the app and its suites a private X server and session bus."},
		{"user", text(&s.User), "The account that the app runs as when the caller is root."},
		{"ready", object(
			key{"http", text(&a.ready.http), "A path that answers with a status of 200 to 399."},
			key{"headers", textMap(&a.ready.options.Headers), "Headers for the HTTP request."},
			key{"status", statuses(&a.ready.options.Status), "The HTTP statuses to accept instead."},
			key{"tcp", optionalBool(&a.ready.tcp), "The app's port accepts a connection."},
			key{"log", text(&a.ready.log), "A regular expression that the app's output matches."},
			key{"command", command(&a.ready.command), "A command that exits 0."},
			key{"timeout", duration(&s.ReadyTimeout), "How long to wait, also for a job. Default: 60s."},
		), "Probes that must all succeed before the app is ready. Default: tcp."},
		{"paths", textOrMap(text(&s.Paths), object(
			key{"url", text(&s.Paths), "The path of the endpoint."},
			key{"skip", texts(&s.SkipPaths), "Keys of the reply, and homes, that the proof skips."},
		)), "The endpoint that lists the app's state paths."},
		{"stop", object(
			key{"signal", text(&s.StopSignal), "The signal that asks the app to end. Default: TERM."},
			key{"grace", duration(&s.StopGrace), "The time between that signal and KILL. Default: 3s."},
			key{"reset", text(&s.StopForReset), "A quicker signal for a reset, which discards the app's data. " +
				"It is not used for an app that has artifacts, or that may write outside its root."},
		), "How the app is stopped."},
	}, policyKeys(&s.Env, &s.EnvDefaults, &s.Pass, &s.Toolchains, &s.Guard, &s.Allow, &s.Ignore)...)...)
}

func snapshot(to **harness.Snapshot) shape {
	var on *bool
	var settings harness.Snapshot
	return textOrMap(optionalBool(&on), object(
		key{"inputs", texts(&settings.Inputs),
			"More files and directories that the data depends on. They take * and **."},
		key{"expires", duration(&settings.Expires), "How long a snapshot with a job's data is used. Default: 24h."},
	)).then(func(place, *yamltree.Node) {
		if on == nil || *on {
			*to = &settings
		}
	})
}

func serviceName(to *string) shape {
	names := serviceNames()
	s := scalar("choice", "the name of a service", func(name string) error {
		if *to = name; !slices.Contains(names, name) {
			return fmt.Errorf("there is no service %q; %s", name, serviceHint(name, names))
		}
		return nil
	})
	s.choices = names
	return s
}

var serviceNames = sync.OnceValue(services.Names)

func statuses(to *[]int) shape {
	return shape{form: "texts", read: func(at place, n *yamltree.Node) {
		var list []string
		texts(&list).read(at, n)
		if len(list) == 0 && n.Kind == yamltree.List {
			at.invalid(n, "the list is empty; give a status such as 200, or remove the key")
		}
		for _, text := range list {
			code, err := strconv.Atoi(text)
			if err != nil {
				at.invalid(n, "%q is not a status such as 200", text)
			}
			*to = append(*to, code)
		}
	}}
}

func testShape(t *tests) shape {
	s := &t.spec
	return object(append([]key{
		{"packages", texts(&s.Packages), "The packages to test, unless the command line names some. " +
			"Default: ./...; [] says that the repo has no Go tests."},
		{"modules", texts(&s.Modules), "The directories of the Go modules to test, or all. " +
			"Default: this module."},
		{"suites", named(
			func() shape { return suiteShape(new(tests)) },
			func(at place, pair yamltree.Pair) (shape, place) {
				if pair.Key == "" {
					at.malformed(pair.Line, "a suite needs a name")
				}
				return suiteShape(new(tests)), place{p: at.p, owner: at.p.suites.add(pair)}
			}), "Other test runners under the same guard, by name. They inherit nothing from test."},
	}, runnerKeys(t)...)...)
}

func suiteShape(t *tests) shape {
	return object(append([]key{{"run", command(&t.spec.Run), "The runner's command."}}, runnerKeys(t)...)...)
}

func runnerKeys(t *tests) []key {
	s := &t.spec
	return append([]key{
		{"needs", texts(&t.needs), "Apps that boot for the tests, which get their addresses, such as $<NAME>_DSN."},
		{"policy", strictness(&s.Policy), "standard refuses only harm; strict refuses all that is not listed. " +
			"Default: SCRATCH_POLICY; else strict with lease or programs; else standard."},
		{"sources", texts(&s.Sources),
			"More directories of sources that tests may read. The caller's variables expand."},
		{"lease", texts(&s.Lease), "Under strict, the packages, files and single tests that may listen on loopback."},
		{"programs", named(func() shape { return programShape(new(guard.Program)) },
			func(at place, pair yamltree.Pair) (shape, place) {
				s.Programs = append(s.Programs, guard.Program{Name: pair.Key})
				return programShape(&s.Programs[len(s.Programs)-1]), at.down(pair.Key)
			}), "Under strict, rules for the programs that tests may start, by name."},
	}, policyKeys(&s.Env, &s.EnvDefaults, &s.Pass, &s.Toolchains, &s.Guard, &s.Allow, &s.Ignore)...)
}

func programShape(p *guard.Program) shape {
	return object(
		key{"run", commandBy(words.Shape, &p.Run),
			"The whole command: literal words, <any>, <fixture>, <source>, and last <rest>. " +
				"A first word <program> is any program."},
		key{"sha256", pins(p), "The program's digest, or a map from path to digest for the files that it loads. " +
			"any is for a program that the test builds."},
		key{"from", texts(&p.From), "The rules whose programs may start it, or tests. Default: tests."},
		key{"children", anyOrNone(&p.AnyChildren), "With any, it may start any program that standard would."},
		key{"descriptors", anyOrNone(&p.AnyDescriptors),
			"With any, it may inherit more than the three standard descriptors."},
		key{"pass", texts(&p.Pass), "The test's variables that it may see; \"*\" means all."},
	)
}

// pins refuses an empty value, which would look like a pin and check nothing.
func pins(p *guard.Program) shape {
	s := textOrMap(text(&p.SHA256), textMap(&p.Pins))
	read := s.read
	s.readsNull, s.read = true, func(at place, n *yamltree.Node) {
		if n.Kind == yamltree.Null || n.Kind != yamltree.List && n.Value == "" && len(n.Pairs) == 0 {
			at.invalid(n, "the pin is empty; give 64 hex digits or any, or remove the key")
			return
		}
		read(at, n)
	}
	return s
}

func policyKeys(
	env, defaults *map[string]string, pass, toolchains *[]string, l *guard.Level, allow, ignore *guard.Rules,
) []key {
	return []key{
		{"env", variables(env), "Environment variables to set: a map, or a list of NAME=value."},
		{"env_file", envFiles(defaults), "Dotenv files with more variables. env and what the run sets win over them."},
		{"pass", texts(pass), "Environment variables to take from the caller, besides PATH and CI."},
		{"toolchains", texts(toolchains),
			"Adds what go, rust, node, python, java, chromium or playwright needs under a scratch home."},
		{"guard", level(l), "The guard level; hook is only for tests. Default: the top-level one."},
		{"allow", object(ruleKeys(allow)...), "Accesses to permit."},
		{"ignore", object(append(ruleKeys(ignore),
			key{"call", texts(&ignore.Call), "System calls that the guard cannot judge."})...),
			"Accesses that stay blocked but do not fail the run. An address may also be *:PORT, for every host."},
	}
}

func ruleKeys(r *guard.Rules) []key {
	return []key{
		{"read", texts(&r.Read),
			"Paths to read. A directory covers what is below it, and * matches within one element."},
		{"write", texts(&r.Write), "Paths to write and read."},
		{"list", texts(&r.List), "Directories whose listing may be read, but nothing below them."},
		{"create", texts(&r.Create), "Directories to read, and in which new files may be made, changed and removed."},
		{"connect", texts(&r.Connect), "HOST:PORT (PORT may be LOW-HIGH or *), the path of a Unix socket, or @NAME."},
		{"bind", texts(&r.Bind), "Addresses, as for connect."},
		{"signal", texts(&r.Signal), "Names of outside processes, as ps prints them."},
	}
}

// onlySuite reads an app's `suite`: a command, or the map form of an entry of its `suites`.
func onlySuite(spec *harness.Spec) shape {
	long := appSuiteShape(new(harness.Suite))
	long.read = func(at place, n *yamltree.Node) { appSuiteShape(addSuite(spec, "")).read(at, n) }
	return textOrMap(command(&spec.Suite), long)
}

func namedSuites(spec *harness.Spec) shape {
	sample := func() shape { return commandOrSuite(new(harness.Suite)) }
	return named(sample, func(at place, pair yamltree.Pair) (shape, place) {
		if pair.Key == "" {
			at.malformed(pair.Line, "a suite needs a name")
		}
		return commandOrSuite(addSuite(spec, pair.Key)), at.down(pair.Key)
	})
}

func addSuite(spec *harness.Spec, name string) *harness.Suite {
	spec.Suites = append(spec.Suites, harness.Suite{Name: name})
	return &spec.Suites[len(spec.Suites)-1]
}

func commandOrSuite(s *harness.Suite) shape { return textOrMap(command(&s.Run), appSuiteShape(s)) }

func appSuiteShape(s *harness.Suite) shape {
	var isolate *bool
	// A suite has the guard level of its app.
	policy := slices.DeleteFunc(
		policyKeys(&s.Env, &s.EnvDefaults, &s.Pass, &s.Toolchains, new(guard.Level), &s.Allow, &s.Ignore),
		func(k key) bool { return k.name == "guard" })
	return object(append([]key{
		{"run", command(&s.Run), "The suite's command."},
		{"timeout", duration(&s.Timeout), "Ends the suite and fails it. Default: no limit."},
		{"isolate", optionalBool(&isolate),
			"With false, the suite runs unguarded, in the caller's environment and home. Default: true."},
	}, policy...)...).then(func(place, *yamltree.Node) { s.Unguarded = isolate != nil && !*isolate })
}
