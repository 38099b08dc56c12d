package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/user"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/apphttp"
	"github.com/scratchkit/scratchkit/harness/internal/stack/display"
	"github.com/scratchkit/scratchkit/harness/internal/stack/installed"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// A unit is one app with its errors.
type unit struct {
	spec Spec
	app  *plan.App
	errs keyerr.List
	// depth is the app's position in the chain, counted from 1. It is 0 once the app has been visited.
	depth int
}

// compile compiles the spec without its needs. A new setting is copied here, and checked here.
func (u *unit) compile() {
	s, errs := u.spec, &u.errs
	a := &plan.App{
		Name: s.Name, Repo: s.Repo, Dir: s.Dir, Prefix: environ.Name(cmp.Or(s.Prefix, "FLEET")),
		Incremental: s.Incremental, OpenStdin: s.OpenStdin, Snapshot: (*plan.Snapshot)(s.Snapshot),
		Scheme: cmp.Or(s.Scheme, "http"), DSN: s.DSN, Password: s.Password, Login: (*plan.Login)(s.Login),
		Databases: (*plan.Databases)(s.Databases),
		Literal:   s.Literal, Guard: s.Guard, Fallback: s.Fallback, Display: s.Display, User: s.User,
		Access: plan.Access{Env: s.Env, Pass: s.Pass, Toolchains: s.Toolchains, Allow: s.Allow, Ignore: s.Ignore},
		Ready:  s.Ready, ReadyTimeout: cmp.Or(s.ReadyTimeout, time.Minute), Paths: s.Paths, SkipPaths: s.SkipPaths,
		StopGrace: cmp.Or(s.StopGrace, 3*time.Second),
		Base:      root.Base(s.Base), Keep: root.Keep(s.Keep), Artifacts: s.Artifacts, ArtifactsDir: s.ArtifactsDir,
		Log: s.Log, Progress: s.Progress, Runner: s.Runner,
	}
	u.app = a

	errs.Add(checkName(s.Name), "name")
	if !expand.IsName(a.Prefix) {
		errs.Add(fmt.Errorf("%q cannot start the name of a variable", s.Prefix), "prefix")
	}
	u.compileKind()
	u.compilePorts()
	u.compileHomes()
	u.compileCommands()
	u.compileCopies()
	u.compileSuites()
	u.compileStop()
	u.compileService()
	u.addGoToolchain()
	u.checkLogin()
	u.checkSnapshot()
	if s.Paths != "" {
		errs.Add(apphttp.CheckPath(s.Paths), "paths")
	} else if len(s.SkipPaths) > 0 {
		errs.Add(errors.New("skip needs the endpoint's url"), "paths")
	}
	if s.ReadyTimeout < 0 {
		errs.Add(errNegative, "ready", "timeout")
	}
	if s.Guard == guard.Hook {
		errs.Add(errors.New("level hook is only for unit tests; use auto, kernel, landlock or env"), "guard")
	}
	_, err := a.Describe("", a.Outline().Ports)
	errs.Add(err, "dsn")
	errs.Add(s.Ready.Check())
	errs.Add(sandbox.Spec{Guard: s.Guard, Fallback: s.Fallback, Base: a.Base, Keep: a.Keep}.Check())
	errs.Add(u.checkAccess(a.Access))
	errs.Add(environ.Check(nil, s.EnvDefaults))
	for i, pattern := range s.Artifacts {
		err := plan.CheckPlace(pattern)
		if err == nil && strings.HasPrefix(pattern, "$") {
			err = fmt.Errorf("%s does not expand here; a pattern is relative to the root", pattern)
		}
		errs.Add(err, "artifacts", strconv.Itoa(i))
	}
}

// checkName accepts what is safe as the name of a directory and as part of a variable.
func checkName(name string) error {
	odd := func(c rune) bool {
		return !unicode.In(c, unicode.L, unicode.N, unicode.M) && !strings.ContainsRune("_.-", c)
	}
	startsWell := name != "" && name[0] != '.' && name[0] != '-'
	if startsWell && utf8.RuneCountInString(name) <= 64 && !strings.ContainsFunc(name, odd) {
		return nil
	}
	const rule = "up to 64 letters, digits, dots, dashes and underscores, with no dot or dash first"
	return fmt.Errorf("%q cannot be a name; use %s", name, rule)
}

// compileKind also refuses the settings that mean nothing for the app's kind.
func (u *unit) compileKind() {
	s := u.spec
	u.app.Kind = plan.Kind(cmp.Or(s.Kind, Server))
	if len(s.Run) == 0 && len(s.Needs) > 0 {
		u.app.Kind = plan.Group
	}
	if !slices.Contains([]Kind{"", Server, Worker, Job}, s.Kind) {
		u.errs.Add(fmt.Errorf("%q is not a kind of app; use server, worker or job", s.Kind), "kind")
		return
	}
	if u.app.Scheme != "http" && u.app.Scheme != "https" {
		u.errs.Add(fmt.Errorf("%q is not a scheme; use http or https", s.Scheme), "scheme")
	}
	needPort := map[string]bool{"paths": s.Paths != "", "scheme": s.Scheme != ""}
	switch u.app.Kind {
	case plan.Group:
		const why = "an app without run is only a group of those it needs; give it run, or remove this key"
		refuse(&u.errs, why, needPort)
		refuse(&u.errs, why, map[string]bool{
			"kind": s.Kind != "", "build": len(s.Build) > 0, "init": len(s.Init) > 0, "stdin": s.OpenStdin,
			"ready": !s.Ready.IsZero() || s.ReadyTimeout != 0, "port": s.Port != "", "ports": len(s.Ports) > 0,
		})
		refuse(&u.errs, "a group has nothing to reset; give the command to an app that it needs",
			map[string]bool{"reset": len(s.Reset) > 0})
	case plan.Job:
		refuse(&u.errs, "a job has no port; remove this key", needPort)
		refuse(&u.errs, "a job is ready when it exits with 0, so it takes only timeout",
			map[string]bool{"ready": !s.Ready.IsZero()})
	case plan.Worker:
		refuse(&u.errs, "a worker has no port; remove this key", needPort)
		refuse(&u.errs, "a worker has no port for tcp or http; use log or command",
			map[string]bool{"ready": !s.Ready.IsZero() && s.Ready.NeedsPort()})
	}
}

// refuse adds an error for each of the keys that is set.
func refuse(errs *keyerr.List, why string, isSet map[string]bool) {
	for _, key := range slices.Sorted(maps.Keys(isSet)) {
		if isSet[key] {
			errs.Add(errors.New(why), key)
		}
	}
}

func (u *unit) compilePorts() {
	a, name := u.app, cmp.Or(u.spec.Port, u.spec.Name)
	fixed, err := fixedPort(u.spec.Port)
	if u.errs.Add(err, "port"); fixed != 0 {
		name = u.spec.Name
	}
	if a.Kind == plan.Server {
		a.Ports = []plan.Port{{Key: plan.MainPort, Name: name, Fixed: fixed}}
	}
	for i, key := range u.spec.Ports {
		fixed, err := fixedPort(key)
		if key == plan.MainPort {
			err = fmt.Errorf("%q stands for the app's first port; choose another name", key)
		} else if fixed == 0 && err == nil {
			err = checkName(key)
		}
		if u.errs.Add(err, "ports", strconv.Itoa(i)); err == nil {
			a.Ports = append(a.Ports, plan.Port{Key: key, Name: name + "-" + key, Fixed: fixed})
		}
	}
}

// fixedPort returns the number in port or in an entry of ports, or 0 for a name.
func fixedPort(text string) (int, error) {
	number, err := strconv.Atoi(text)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, nil
	}
	if number < 1 || number > 65535 {
		return 0, fmt.Errorf("want a name, or a port from 1 to 65535, found %s", text)
	}
	return number, nil
}

func (u *unit) compileHomes() {
	for _, name := range slices.Sorted(maps.Keys(u.spec.Homes)) {
		value := u.spec.Homes[name]
		home := plan.Home{Name: name, Kind: plan.InRoot, Place: value}
		_, err := expand.Word(value, expand.AnyName)
		switch {
		case value == "" || value == Scratch:
			home.Place = name
			if slices.Contains([]string{sandbox.HomeDir, sandbox.TmpDir, sandbox.RuntimeDir}, strings.ToLower(name)) {
				home.Place = filepath.Join("homes", name) // the sandbox has a directory of that name
			}
		case value == Shared:
			home.Kind, home.Place = plan.Shared, ""
		case strings.HasPrefix(filepath.ToSlash(value), "./"):
			err = cmp.Or(plan.CheckPlace(value), err)
		case strings.HasPrefix(value, "~") || strings.HasPrefix(value, "$") || filepath.IsAbs(value):
			home.Kind = plan.Given
		default:
			const kinds = "scratch, shared, a place in the root that starts with ./, or an absolute path"
			err = fmt.Errorf("%q is not a kind of home; use %s", value, kinds)
		}
		u.errs.Add(checkName(name), "homes", name)
		u.errs.Add(err, "homes", name)
		u.app.Homes = append(u.app.Homes, home)
	}
}

// compileCommands is the one place that lists which fields of a Spec hold commands. The rest asks the plan.
func (u *unit) compileCommands() {
	s, a := u.spec, u.app
	compile := func(words []string, key ...string) plan.Command {
		if len(words) > 0 || key[0] == "init" {
			u.errs.Add(checkWords(words), key...)
		}
		startsWith := func(known []string) bool {
			return len(known) > 0 && slices.Equal(known, words[:min(len(known), len(words))])
		}
		return plan.Command{Key: key, Words: words, OfSoftware: slices.ContainsFunc(s.Software.Commands, startsWith)}
	}
	a.Build, a.Run, a.Reset = compile(s.Build, "build"), compile(s.Run, "run"), compile(s.Reset, "reset")
	for i, words := range s.Init {
		a.Init = append(a.Init, compile(words, "init", strconv.Itoa(i)))
	}
	if !a.Run.IsSet() && a.Kind != plan.Group {
		u.errs.Add(errors.New("the app has no command; give it run or platform"), "run")
	}
	_, err := a.Build.Expand(expand.AnyName) // the caller's variables are not known yet
	u.errs.Add(err)
}

func checkWords(words []string) error {
	switch {
	case len(words) == 0 || words[0] == "":
		return errors.New("the command is empty")
	case strings.ContainsRune(strings.Join(words, ""), 0):
		return errors.New("a command cannot hold a zero byte")
	}
	return nil
}

func (u *unit) compileCopies() {
	byPlace := func(a, b string) int {
		return cmp.Or(strings.Compare(filepath.Clean(a), filepath.Clean(b)), strings.Compare(a, b))
	}
	for i, sources := range []map[string]string{u.spec.Fixtures, u.spec.Templates} {
		for _, place := range slices.SortedFunc(maps.Keys(sources), byPlace) {
			c := plan.Copy{Place: place, Source: sources[place], IsTemplate: i == 1}
			if c.Source == "" {
				u.errs.Add(errors.New("name the file or folder to copy there"), c.Key()...)
			}
			u.errs.Add(plan.CheckPlace(place), c.Key()...)
			u.app.Copies = append(u.app.Copies, c)
		}
	}
	for i, name := range u.spec.Literal {
		if name != expand.AllUnknown && !expand.IsName(name) {
			u.errs.Add(fmt.Errorf("%q is neither * nor a name without its dollar", name), "literal", strconv.Itoa(i))
		}
	}
}

// allSuites returns the spec's Suite, if it has one, and then its Suites.
func (s Spec) allSuites() []Suite {
	if len(s.Suite) == 0 {
		return s.Suites
	}
	return append([]Suite{{Run: s.Suite}}, s.Suites...)
}

func (u *unit) compileSuites() {
	seen := map[string]bool{}
	for i, s := range u.spec.allSuites() {
		compiled := plan.Suite{
			Name: s.Name, Key: []string{"suite"}, Short: i == 0 && len(u.spec.Suite) > 0,
			Run: plan.Command{Key: []string{"run"}, Words: s.Run}, Timeout: s.Timeout, Unguarded: s.Unguarded,
			Access: plan.Access{Env: s.Env, Pass: s.Pass, Toolchains: s.Toolchains, Allow: s.Allow, Ignore: s.Ignore},
		}
		var errs keyerr.List
		if s.Name != "" {
			compiled.Key = []string{"suites", s.Name}
			errs.Add(checkName(s.Name))
		}
		if s.Name != "" || len(s.Run) > 0 {
			_, err := compiled.Run.Expand(expand.AnyName)
			errs.Add(cmp.Or(keyerr.At(checkWords(s.Run), "run"), err))
		}
		if s.Timeout < 0 {
			errs.Add(errNegative, "timeout")
		}
		errs.Add(u.checkAccess(compiled.Access))
		errs.Add(environ.Check(nil, s.EnvDefaults))
		if s.Unguarded {
			refuse(&errs, "this suite runs unguarded, with all your variables; remove this key, or isolate: false",
				map[string]bool{
					"pass": len(s.Pass) > 0, "toolchains": len(s.Toolchains) > 0,
					"allow": !reflect.ValueOf(s.Allow).IsZero(), "ignore": !reflect.ValueOf(s.Ignore).IsZero(),
				})
		}
		if seen[s.Name] {
			errs.Add(errors.New("the app has this suite twice; give each a name of its own"))
		}
		seen[s.Name] = true
		u.errs.Add(compiled.Locate(errs.Err()))
		u.app.Suites = append(u.app.Suites, compiled)
	}
}

// checkAccess checks the settings that the app and its suites have in common.
func (u *unit) checkAccess(a plan.Access) error {
	errs := keyerr.List{
		sandbox.Spec{Env: a.Env, Pass: a.Pass, Toolchains: a.Toolchains, Allow: a.Allow, Ignore: a.Ignore}.Check(),
	}
	keepDisplay := func(name string, key ...string) {
		if u.spec.Display && display.IsAddress(name) {
			errs.Add(fmt.Errorf("display: true sets %s; remove it here", name), key...)
		}
	}
	for i, name := range a.Pass {
		keepDisplay(name, "pass", strconv.Itoa(i))
	}
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		keepDisplay(name, "env", name)
	}
	return errs.Err()
}

func (u *unit) compileStop() {
	var err error
	u.app.StopSignal, err = command.ParseSignal(u.spec.StopSignal)
	u.errs.Add(err, "stop", "signal")
	if u.spec.StopForReset != "" {
		u.app.StopForReset, err = command.ParseSignal(u.spec.StopForReset)
		u.errs.Add(err, "stop", "reset")
	}
	if u.spec.StopGrace < 0 {
		u.errs.Add(errNegative, "stop", "grace")
	}
}

func (u *unit) checkSnapshot() {
	s := u.spec.Snapshot
	if s == nil {
		return
	}
	if s.Expires < 0 {
		u.errs.Add(fmt.Errorf("%w; give one such as 24h", errNegative), "snapshot", "expires")
	}
	for i, input := range s.Inputs {
		if input == "" || strings.ContainsRune(input, 0) {
			u.errs.Add(errors.New("name a file, a folder or a pattern"), "snapshot", "inputs", strconv.Itoa(i))
		}
	}
}

// checkLogin refuses a password that would not reach the server, or that the server would not accept.
func (u *unit) checkLogin() {
	a, l, errs := u.app, u.app.Login, &u.errs
	if l == nil && a.Password != nil && *a.Password != "" {
		const problem = "only a service that can ask for a password takes one, and this app is none; " +
			"remove the key, or give your own program its password in env"
		errs.Add(errors.New(problem), "password")
	}
	if !a.HasPassword() {
		return
	}
	if a.Password != nil {
		if fits, _ := regexp.MatchString(l.Pattern, *a.Password); !fits {
			errs.Add(fmt.Errorf("this service needs a password of %s", l.Rule), "password")
		} else if strings.ContainsFunc(*a.Password, unicode.IsControl) {
			errs.Add(errors.New("a password cannot hold a line break or another control character"), "password")
		}
	}
	const orNone = `, or set password: "" and protect the server yourself`
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		if _, isSet := a.Env[name]; isSet {
			key := "password"
			if l.Env[name] == "$USERNAME" {
				key = "username"
			}
			errs.Add(errors.New("the service's login sets this variable; use the key "+key+orNone), "env", name)
		}
	}
	commands := slices.DeleteFunc(a.Setup(), func(c plan.Command) bool { return !l.Starts(c) })
	if l.Program != "" && len(commands) == 0 {
		const format = "the password is given to %s, but neither init nor run starts that program directly; " +
			"keep the service's commands and use args or a job%s"
		errs.Add(fmt.Errorf(format, installed.Names(l.Program)[0], orNone), "use")
	}
	for _, c := range commands {
		for _, word := range c.Words {
			if flag, _, _ := strings.Cut(word, "="); slices.Contains(l.Conflicts, flag) {
				errs.Add(fmt.Errorf("%s conflicts with the service's password; remove it%s", flag, orNone), "use")
			}
		}
	}
}

// addGoToolchain gives the toolchain go to an app that starts go, which finds no module and no build cache without it.
func (u *unit) addGoToolchain() {
	for c := range u.app.Commands() {
		if c.IsSet() && c.Words[0] == "go" && !slices.Contains(u.app.Toolchains, "go") {
			u.app.Toolchains = append(slices.Clone(u.app.Toolchains), "go")
		}
	}
}

// applyEnvDefaults sets the env of the app and of its suites. Which defaults apply depends on the stack.
func (u *unit) applyEnvDefaults(stack plan.Addresses) {
	s, a, suites := u.spec, u.app, u.spec.allSuites()
	if len(s.EnvDefaults) == 0 && !slices.ContainsFunc(suites, func(s Suite) bool { return len(s.EnvDefaults) > 0 }) {
		return
	}
	own, _ := a.Variables(a.Outline(), stack, "") // checkVariables reports a clash
	maps.Copy(own, environ.Layout("", "", new(user.User)))
	maps.Copy(own, s.Env)
	if a.Login != nil {
		maps.Copy(own, a.Login.Env)
	}
	given := func(name string) (string, bool) {
		_, isGiven := stack.Lookup(own)(name)
		return "", isGiven || stack.Hides(name)
	}
	a.Env = environ.WithDefaults(s.Env, s.EnvDefaults, given)
	for i, suite := range suites {
		a.Suites[i].Env = environ.WithDefaults(suite.Env, suite.EnvDefaults, given)
	}
}

// checkVariables refuses the variables that the app cannot have on any machine. Only the preflight knows those of
// toolchains, and whether the caller has those in pass.
func (u *unit) checkVariables(stack plan.Addresses) error {
	var errs keyerr.List
	a := u.app
	names, err := a.Variables(a.Outline(), stack, "")
	errs.Add(err)
	maps.Copy(names, environ.Layout("", "", new(user.User)))
	for _, name := range slices.AppendSeq(append([]string{"CI"}, a.Pass...), maps.Keys(a.Env)) {
		names[environ.Key(name)] = ""
	}
	lookup := stack.Lookup(names)
	known := func(name string) (string, bool) {
		_, isKnown := lookup(name)
		return "", isKnown || len(a.Toolchains) > 0
	}
	for c := range a.Commands() {
		_, err := c.Expand(known)
		errs.Add(err)
	}
	_, err = expand.Words(a.Ready.HeaderValues(), known)
	errs.Add(err, "ready", "headers")
	for _, c := range a.Copies {
		_, err := expand.Word(c.Source, known)
		errs.Add(err, c.Key()...)
		first, _, _ := strings.Cut(filepath.ToSlash(c.Place), "/")
		if _, isVariable := lookup(strings.Trim(first, "${}")); isVariable && strings.HasPrefix(first, "$") {
			const advice = "a place is relative to the root, where home/ is the scratch home"
			errs.Add(fmt.Errorf("%s does not expand here; %s", first, advice), c.Key()...)
		}
	}
	return errs.Err()
}
