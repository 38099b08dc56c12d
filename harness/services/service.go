package services

import (
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/internal/yamltree"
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
	s.decode(new(harness.Spec))
	return s, true
}

// Spec returns an app that runs the service, with more arguments for the server.
func (s Service) Spec(name string, args ...string) harness.Spec {
	spec := harness.Spec{Name: name, Env: map[string]string{}, Homes: map[string]string{}}
	s.decode(&spec)
	spec.Software.Commands = slices.Concat([][]string{spec.Run, spec.Reset}, spec.Init, spec.Ready.Commands())
	spec.Run = slices.Concat(spec.Run, args)
	return spec
}

// decode reads the service's file into s and spec. It panics on a mistake in the file, which is part of this package.
func (s *Service) decode(spec *harness.Spec) {
	check := func(err error) {
		if err != nil {
			panic(fmt.Errorf("services: %s.yaml: %w", s.Name, err))
		}
	}
	top, err := yamltree.Parse(s.Name+".yaml", s.text)
	check(err)
	for key, n := range settings(top) {
		switch key {
		case "programs":
			spec.Software.Programs = words(n)
		case "dirs":
			spec.Software.Dirs = words(n)
		case "packages":
			spec.Software.Install = installCommand(textMap(n), onPath)
		case "drivers.go":
			s.GoModules = words(n)
		case "drivers.npm":
			s.NPMPackages = words(n)
		case "url":
			s.URL = n.Value
		case "dsn":
			spec.DSN = n.Value
		case "dir":
			spec.Dir = n.Value
		case "ports":
			spec.Ports = words(n)
		case "homes":
			spec.Homes = textMap(n)
		case "env":
			spec.Env = textMap(n)
		case "init":
			for _, item := range n.Items {
				spec.Init = append(spec.Init, words(item))
			}
		case "run":
			spec.Run = words(n)
		case "ready.log":
			spec.Ready = ready.Log(n.Value)
		case "ready.http":
			spec.Ready = ready.HTTP(n.Value)
		case "ready.timeout":
			spec.ReadyTimeout, err = time.ParseDuration(n.Value)
			check(err)
		case "stop.signal":
			spec.StopSignal = n.Value
		case "stop.reset":
			spec.StopForReset = n.Value
		case "stop.grace":
			spec.StopGrace, err = time.ParseDuration(n.Value)
			check(err)
		case "user":
			spec.User = n.Value
		case "snapshot":
			if n.Value == "true" {
				spec.Snapshot = new(harness.Snapshot)
			}
		case "login":
			spec.Login, err = decodeLogin(n)
			check(err)
		default:
			check(fmt.Errorf("unknown key %s", key))
		}
	}
}

func decodeLogin(n *yamltree.Node) (*harness.Login, error) {
	l := new(harness.Login)
	for _, pair := range n.Pairs {
		switch n := pair.Value; pair.Key {
		case "user":
			l.User = n.Value
		case "query":
			l.Query = n.Value
		case "files":
			l.Files = textMap(n)
		case "program":
			l.Program = n.Value
		case "args":
			l.Args = words(n)
		case "conflicts":
			l.Conflicts = words(n)
		case "env":
			l.Env = textMap(n)
		case "pattern":
			l.Pattern = n.Value
		case "rule":
			l.Rule = n.Value
		case "clients":
			l.Clients = textMap(n)
		default:
			return nil, fmt.Errorf("unknown key login.%s", pair.Key)
		}
	}
	return l, nil
}

// settings returns the file's values by key. Those of a group have keys such as stop.signal.
func settings(top *yamltree.Node) map[string]*yamltree.Node {
	all := map[string]*yamltree.Node{}
	for _, pair := range top.Pairs {
		if pair.Key != "drivers" && pair.Key != "ready" && pair.Key != "stop" {
			all[pair.Key] = pair.Value
			continue
		}
		for _, inner := range pair.Value.Pairs {
			all[pair.Key+"."+inner.Key] = inner.Value
		}
	}
	return all
}

// words reads a list, or a string that is split at spaces.
func words(n *yamltree.Node) []string {
	list := strings.Fields(n.Value)
	for _, item := range n.Items {
		list = append(list, item.Value)
	}
	return list
}

func textMap(n *yamltree.Node) map[string]string {
	m := map[string]string{}
	for _, pair := range n.Pairs {
		m[pair.Key] = pair.Value.Value
	}
	return m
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
		command := strings.Replace(m.command, "SERVICE", name, 1) + " " + name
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
