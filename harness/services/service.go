package services

import (
	"embed"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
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
