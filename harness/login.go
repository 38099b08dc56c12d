package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/installed"
	"github.com/scratchkit/scratchkit/harness/internal/password"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// Login says how a service is given its password, and how clients log in. Package services fills it in.
// With an empty [Spec.Password], only Env and Clients apply.
//
// In Files, Env and Clients the same variables expand as in [Spec.DSN]. So do $PASSWORD_QUOTED, in double quotes,
// and the hashes $PASSWORD_POSTGRES, $PASSWORD_MYSQL and $PASSWORD_MOSQUITTO, for a server that may run as nobody.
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

// loginDir, in the private directory of the root, holds Login.Files. So they are in no snapshot and no artifact.
const loginDir = "login"

// Password is the service's password, or "" if it has none. The DSN holds it too, except that of S3.
func (a *App) Password() string { return a.info.Password }

func (s Spec) hasPassword() bool { return s.Login != nil && (s.Password == nil || *s.Password != "") }

// startsProgram reports whether a command starts the program that takes Args.
func (l *Login) startsProgram(words []string) bool {
	return len(words) > 0 && slices.Contains(installed.Names(l.Program), filepath.Base(words[0]))
}

// checkLogin refuses a password that would not reach the server, or that the server would not accept.
func (s Spec) checkLogin(errs *keyedErrors) {
	l := s.Login
	if l == nil && s.Password != nil && *s.Password != "" {
		const problem = "only a service that can ask for a password takes one, and this app is none; " +
			"remove the key, or give your own program its password in env"
		errs.add(errors.New(problem), "password")
	}
	if !s.hasPassword() {
		return
	}
	if s.Password != nil {
		if fits, _ := regexp.MatchString(l.Pattern, *s.Password); !fits {
			errs.add(fmt.Errorf("this service needs a password of %s", l.Rule), "password")
		} else if strings.ContainsFunc(*s.Password, unicode.IsControl) {
			errs.add(errors.New("a password cannot hold a line break or another control character"), "password")
		}
	}
	const orNone = `, or set password: "" and protect the server yourself`
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		if _, isSet := s.Env[name]; isSet {
			errs.add(errors.New("the service's login sets this variable; use the key password"+orNone), "env", name)
		}
	}
	commands := slices.Concat(s.Init, [][]string{s.Run})
	commands = slices.DeleteFunc(commands, func(words []string) bool { return !l.startsProgram(words) })
	if l.Program != "" && len(commands) == 0 {
		const format = "the password is given to %s, but neither init nor run starts that program directly; " +
			"keep the service's commands and use args or a job%s"
		errs.add(fmt.Errorf(format, installed.Names(l.Program)[0], orNone), "use")
	}
	for _, word := range slices.Concat(commands...) {
		if flag, _, _ := strings.Cut(word, "="); slices.Contains(l.Conflicts, flag) {
			errs.add(fmt.Errorf("%s conflicts with the service's password; remove it%s", flag, orNone), "use")
		}
	}
}

// withPassword returns the spec with its password chosen, and with the arguments and variables that give it to the
// server. A second call changes nothing.
func (s Spec) withPassword(ctx context.Context, repo string) (Spec, error) {
	if s.Login == nil {
		return s, nil
	}
	if s.Password == nil {
		random, err := password.Load(ctx, root.Base(s.Base), repo, s.Name)
		if err != nil {
			return s, &AppError{App: s.Name, Step: "password", Err: err}
		}
		s.Password = &random
	}
	password.Hide(s.Name, *s.Password)

	l := *s.Login
	commands := slices.Concat([][]string{s.Run}, s.Init)
	for i, words := range commands {
		if s.hasPassword() && l.startsProgram(words) {
			commands[i] = slices.Clone(words)
			for _, arg := range l.Args {
				arg = strings.ReplaceAll(arg, "$LOGIN", "$SCRATCH_ROOT/"+root.Private+"/"+loginDir)
				commands[i] = append(commands[i], arg)
			}
		}
	}
	env, lookup := map[string]string{}, s.ownLookup(appInfo{Password: *s.Password})
	for name, text := range l.Env {
		value, err := expand.Word(text, lookup)
		if err != nil {
			return s, configErrors(s.Name, err)
		}
		env[name] = expand.Quote(value)
	}
	maps.Copy(env, s.Env)
	l.Args, l.Env = nil, nil
	s.Run, s.Init, s.Env, s.Login = commands[0], commands[1:], env, &l
	return s, nil
}

// withLogin adds the password and the clients' variables to a description that has the app's root and ports.
func (s Spec) withLogin(info appInfo) appInfo {
	if s.Login == nil {
		return info
	}
	if info.Password = "unknown"; s.Password != nil { // only an outline has none yet
		info.Password = *s.Password
	}
	info.Clients = map[string]string{}
	lookup := s.ownLookup(info)
	for name, text := range s.Login.Clients {
		info.Clients[name], _ = expand.Word(text, lookup) // the tests of package services expand each
	}
	return info
}

// writeLoginFiles runs before the root is given to the app's account.
func (a *instance) writeLoginFiles() error {
	if !a.spec.hasPassword() {
		return nil
	}
	dir, lookup := a.box.Private(loginDir), a.spec.ownLookup(a.app.describe())
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for name, text := range a.spec.Login.Files {
		text, err := expand.Word(strings.ReplaceAll(text, "$LOGIN", expand.Quote(dir)), lookup)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return a.box.Spec.Account.Give(dir)
}

// addClientVariables adds the variables that exactly one app gives to its clients, unless an app's address has that
// name. It returns the names that must have no value, not even the caller's.
func addClientVariables(vars environ.Vars, apps []appInfo) (unset []string) {
	values := map[string][]string{}
	for _, info := range apps {
		for name, value := range info.Clients {
			values[name] = append(values[name], value)
		}
	}
	for name, given := range values {
		if _, isAddress := vars[name]; isAddress {
			continue
		}
		if len(given) == 1 && given[0] != "" {
			vars[name] = given[0]
		} else {
			unset = append(unset, name)
		}
	}
	return unset
}

// withheldFromService names the variables that a service's Init and Run do not get, unless its Env sets them. They hold
// the stack's passwords, and a service may run as nobody, an account that other programs share. Servers also read some
// of their clients' variables: initdb would write PGPORT into the snapshot.
func (a *instance) withheldFromService() (names []string) {
	if a.spec.Login == nil {
		return nil
	}
	for _, info := range a.app.describeStack() {
		names = slices.AppendSeq(names, maps.Keys(info.Clients))
		if info.Password != "" {
			names = append(names, environ.Name(info.Name)+"_DSN", environ.Name(info.Name)+"_PASSWORD")
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return a.spec.Env[name] != "" })
}
