package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/installed"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

// Software is an installed package whose programs Run and Init name. Package services fills it in.
//
// Before anything starts, the harness looks for the programs on PATH, in Dirs, and where Debian, Fedora, Homebrew
// and conda put programs. The app gets their directory on its PATH, and may read their install even in the real home.
type Software struct {
	// Programs must all belong to one install. One that has several names is written "redis-server|valkey-server".
	Programs []string
	// Dirs are more directories to search. * matches within one element, and the highest version comes first.
	Dirs []string
	// Install is the command that installs the package, for the error when it is missing.
	Install string
	// Conda names the packages of conda-forge that have the programs.
	Conda []string
	// Commands are those that come with the package. An app that runs only these, with or without more arguments,
	// needs no Fallback on a machine that cannot guard it.
	Commands [][]string

	// VersionArgs make the first program print its version. If it prints none, the version is in the name of a
	// file that matches VersionFiles, which starts at the parent of that program's directory.
	VersionArgs  []string
	VersionFiles string
	// VersionPattern is a regular expression whose first group is the version. Default: the first dotted number.
	VersionPattern string
	// HasLookalike is set if other software has programs of the same names, and only VersionPattern tells them apart.
	HasLookalike bool

	// NoHTTP is set if the server speaks no HTTP, so that the app's DSN stands in for its URL.
	NoHTTP bool
	// OldLoginFiles replace [Login.Files] if the init command that takes them is older than the version OldBefore.
	OldLoginFiles map[string]string
	OldBefore     int
	// ImageEnv maps the variables that only the software's container image reads to the keys that do the same here.
	ImageEnv map[string]string
	// Advice maps text in the log of a failed init or boot to what the error adds.
	Advice map[string]string
}

// An Install is one copy of a [Software].
type Install struct {
	// Program is the path of the first program.
	Program, Version string
}

func (s Software) compile(version string) plan.Software {
	files := installed.Package{
		Programs: s.Programs, Dirs: s.Dirs, Conda: s.Conda, HasLookalike: s.HasLookalike,
		VersionArgs: s.VersionArgs, VersionFiles: s.VersionFiles, VersionPattern: s.VersionPattern,
	}
	return plan.Software{
		Package: files, Install: s.Install, Version: version, Advice: s.Advice, NoHTTP: s.NoHTTP,
		OldLoginFiles: s.OldLoginFiles, OldBefore: s.OldBefore,
	}
}

// Find returns the path of the first program.
func (s Software) Find() (string, error) { return s.FindVersion("") }

// FindVersion is Find for a version such as [Spec.Version].
func (s Software) FindVersion(version string) (string, error) {
	install, err := app.FindSoftware(s.compile(version))
	if err != nil {
		return "", err
	}
	return install.Programs[0], nil
}

// Installs lists the installs in the order in which they are found.
func (s Software) Installs() (all []Install) {
	if len(s.Programs) == 0 {
		return nil
	}
	p := s.compile("")
	installs, _ := p.All()
	for _, install := range installs {
		if version := p.Package.Version(install); version != "" || !s.HasLookalike {
			all = append(all, Install{Program: install.Programs[0], Version: version})
		}
	}
	return all
}

// Download installs a version, or with "" the newest one, from conda-forge with the user's micromamba, mamba or conda,
// whose output goes to log. It returns the path of the first program. No run calls it.
func (s Software) Download(ctx context.Context, version string, log io.Writer) (string, error) {
	install, err := s.compile(version).Download(ctx, version, log)
	if err != nil {
		return "", err
	}
	return install.Programs[0], nil
}

// Provision says how a service gets its database, its account and its seed. Package services fills it in.
//
// The commands run when the server is ready for the first time on new data, with the variables of [Login.Clients].
// In their words and in Input the same variables expand as in [Login.Files].
type Provision struct {
	// Database and Superuser are the defaults of $DATABASE and $USERNAME. A service without one refuses that setting.
	Database, Superuser string
	// Query replaces [Login.Query] for another account than Superuser.
	Query string
	// Client is the program that the commands start. It must belong to the server's install.
	Client string
	// Steps run in order. Input is a step's standard input. With may be "database" or "username", for a step that runs
	// only if that setting differs from its default.
	Steps []struct {
		With, Input string
		Run         []string
	}
	// Seed loads one file, which is its standard input and whose path is $SEED.
	Seed []string
	// ReplicaSet is the value of --replSet in a MongoDB server's own command. After every boot with that command, the
	// server is made the set's only member. A MongoDB server gets its account without Steps, because it has no client.
	ReplicaSet string
}

var (
	versionPrefix = lazy.Regexp(`^\d+(\.\d+)*$`)
	// A name that matches needs no escaping in SQL or in a URL.
	databaseName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_-]*$`)
)

// compileService copies and checks the settings that only a service takes.
func (u *unit) compileService() {
	s, a, errs := u.spec, u.app, &u.errs
	a.Software = s.Software.compile(s.Version)
	a.Database, a.Username, a.Seed = s.Database, s.Username, s.Seed
	if s.Provision != nil {
		a.Provision = plan.Provision(*s.Provision)
	}
	why := "this service does not support the key; remove it, and set the service up in a job that needs it"
	if len(s.Software.Programs) == 0 {
		why = "only a service takes this key; add use, or remove the key"
	}
	refuse(errs, why, map[string]bool{
		"version":  s.Version != "" && len(s.Software.VersionArgs) == 0 && s.Software.VersionFiles == "",
		"database": s.Database != "" && a.Provision.Database == "",
		"username": s.Username != "" && a.Provision.Superuser == "",
		"seed":     len(s.Seed) > 0 && len(a.Provision.Seed) == 0,
	})
	if s.Version != "" && !versionPrefix().MatchString(s.Version) {
		errs.Add(fmt.Errorf("%q is not the start of a version; give numbers, such as 17 or 8.4", s.Version), "version")
	}
	checkName := func(key, name string, longest int) {
		if name != "" && (len(name) > longest || !databaseName().MatchString(name)) {
			const format = "%q cannot be this name; use up to %d letters, digits, _ and -, with a letter or _ first"
			errs.Add(fmt.Errorf(format, name, longest), key)
		}
	}
	checkName("database", s.Database, 63) // PostgreSQL's limit
	checkName("username", s.Username, 32) // MySQL's limit
	for i, pattern := range s.Seed {
		if pattern == "" {
			errs.Add(errors.New("name a file or a pattern"), "seed", strconv.Itoa(i))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Software.ImageEnv)) {
		if _, isSet := s.Env[name]; isSet {
			const format = "only the container image reads this variable, and the server does not; use the key %s"
			errs.Add(fmt.Errorf(format, s.Software.ImageEnv[name]), "env", name)
		}
	}
}
