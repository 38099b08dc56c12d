package services

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/ready"
)

// Each file in data is one service. docs/services.md lists the keys.
//
//go:embed data/*.yaml
var files embed.FS

// Service is one of the ready-made apps.
type Service struct {
	// Name is what `use` takes in scratch.yaml.
	Name string
	// URL is the DSN as a URL, for a service whose clients in other languages cannot read the usual one.
	//
	// It is not for users: `scratch init` reads it for its hints.
	URL string
	// GoModules and NPMPackages are its well-known client libraries.
	//
	// They are not for users: `scratch init` reads them for its hints.
	GoModules, NPMPackages []string
	// UsualPort is the port that its clients dial by default, or 0.
	UsualPort int
	// Container describes its container images.
	//
	// It is not for users: `scratch init` reads it to draft apps from a compose file.
	Container Container

	text []byte
}

// Names lists the services, sorted.
func Names() (names []string) {
	entries, _ := files.ReadDir("data") // it is embedded
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Lookup returns the service with a name that [Names] lists.
func Lookup(name string) (Service, bool) {
	text, err := files.ReadFile("data/" + name + ".yaml")
	if err != nil {
		return Service{}, false
	}
	s := Service{Name: name, text: text}
	f := s.decode()
	s.URL, s.GoModules, s.NPMPackages, s.UsualPort = f.URL, f.Drivers.Go, f.Drivers.NPM, f.UsualPort
	s.Container = f.Container
	s.Container.Settings = map[string]string{}
	maps.Copy(s.Container.Settings, f.Image)
	maps.Copy(s.Container.Settings, f.Container.Settings)
	return s, true
}

// Spec returns an app that runs the service, with more arguments for the server.
func (s Service) Spec(name string, args ...string) harness.Spec {
	f := s.decode()
	var spec harness.Spec
	for _, choice := range f.OneOf {
		spec = builtIn(choice, name, args)
		if _, err := spec.Software.Find(); err == nil {
			break
		}
	}
	if len(f.OneOf) > 0 {
		return spec
	}
	spec = harness.Spec{
		Name: name, DSN: f.DSN, Dir: f.Dir, User: f.User, Ports: f.Ports, Homes: f.Homes, Env: f.Env,
		Run: slices.Concat(f.Run, args), ReadyTimeout: f.Ready.Timeout,
		StopSignal: f.Stop.Signal, StopForReset: f.Stop.Reset, StopGrace: cmp.Or(f.Stop.Grace, stopGrace),
		Provision: f.Provision,
	}
	for _, command := range f.Init {
		spec.Init = append(spec.Init, command)
	}
	spec.Software = harness.Software{
		Programs: f.Programs, Dirs: f.Dirs, Install: installCommand(f.Packages, onPath),
		Commands: append([][]string{f.Run}, spec.Init...), Conda: strings.Fields(f.Packages["conda"]),
		VersionArgs: f.Version.Args, VersionFiles: f.Version.Files, VersionPattern: f.Version.Pattern,
		HasLookalike: f.Version.Lookalike, ImageEnv: f.Image, Advice: f.Advice,
		NoHTTP: !strings.HasPrefix(f.DSN, "http://"),
	}
	if f.Ready.Log != "" {
		spec.Ready = ready.Log(f.Ready.Log)
	} else if f.Ready.HTTP != "" {
		spec.Ready = ready.HTTP(f.Ready.HTTP)
	}
	if f.Ready.TCP {
		spec.Ready = ready.All(ready.TCP(), spec.Ready)
	}
	if f.Snapshot {
		spec.Snapshot = new(harness.Snapshot)
	}
	if l := f.Login; l != nil {
		spec.Login = &harness.Login{
			User: l.User, Query: l.Query, Files: l.Files, Program: l.Program, Args: l.Args, Conflicts: l.Conflicts,
			Env: l.Env, Pattern: l.Pattern, Rule: l.Rule, Clients: l.Clients,
		}
		spec.Software.OldLoginFiles, spec.Software.OldBefore = l.Old.Files, l.Old.Before
	}
	if d := f.Databases; d != nil {
		spec.Databases = &harness.Databases{
			Client: d.Client, Env: d.Env, Echo: d.Echo, Prepare: d.Prepare, Create: d.Create, Drop: d.Drop,
		}
	}
	return spec
}

// stopGrace is long, because a server that is killed while it saves loses data.
const stopGrace = time.Minute

// A file is the content of a service's file. Each key is the name of its field in lower case.
type file struct {
	Programs, Dirs, Ports words
	Packages, Homes, Env  map[string]string
	Drivers               struct{ Go, NPM words }
	URL, DSN, Dir, User   string
	UsualPort             int
	Init                  []words
	Run                   words
	Snapshot              bool
	OneOf                 words
	Container             Container
	Image, Advice         map[string]string
	Provision             *harness.Provision
	Version               struct {
		Args           words
		Files, Pattern string
		Lookalike      bool
	}
	Ready struct {
		Log, HTTP string
		TCP       bool // connect first, for a Log that the connection causes
		Timeout   time.Duration
	}
	Stop struct {
		Signal, Reset string
		Grace         time.Duration
	}
	Databases *struct {
		Client                      words
		Env                         map[string]string
		Echo, Prepare, Create, Drop string
	}
	Login *struct {
		User, Query, Program, Pattern, Rule string
		Args, Conflicts                     words
		Files, Env, Clients                 map[string]string
		Old                                 struct {
			Before int
			Files  map[string]string
		}
	}
}

// decode panics on a mistake in the service's file, which is part of this package.
func (s Service) decode() file {
	f := file{Homes: map[string]string{}, Env: map[string]string{}}
	decoder := yaml.NewDecoder(bytes.NewReader(s.text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&f); err != nil {
		panic(fmt.Errorf("services: %s.yaml: %w", s.Name, err))
	}
	return f
}

// words is a list, or a string that is split at spaces.
type words []string

func (w *words) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		*w = strings.Fields(n.Value)
		return nil
	}
	return n.Decode((*[]string)(w))
}

// managers are the package managers, the preferred first. key is the entry of a service's packages.
var managers = []struct{ key, program, command string }{
	{"apt", "apt-get", "sudo apt-get install"},
	{"dnf", "dnf", "sudo dnf install"},
	{"brew", "brew", "brew install"},
	{"conda", "conda", "conda create -n SERVICE -c conda-forge"},
	{"conda", "micromamba", "micromamba create -n SERVICE -c conda-forge"},
}

// installCommand returns the command of the first manager that the machine has and that has the package.
// If there is none, it gives those of all managers that have the package.
func installCommand(packages map[string]string, has func(program string) bool) string {
	var all []string
	for _, m := range managers {
		name := packages[m.key]
		if name == "" {
			continue
		}
		command := strings.Replace(m.command, "SERVICE", strings.Fields(name)[0], 1) + " " + name
		if has(m.program) {
			return command
		}
		all = append(all, command)
	}
	return strings.Join(all, ", or ")
}

func onPath(program string) bool {
	_, err := fspath.LookPath(program, os.Getenv("PATH"), "")
	return err == nil
}
