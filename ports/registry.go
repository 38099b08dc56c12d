// Package ports reads dev-ports.yaml and leases TCP ports.
//
// A name gets the port in its override variable, else the one that the registry
// gives it, else a free port of the band. A lease excludes every other
// process and user on the machine, and ends when its holder exits.
//
// Of this repository the package imports only the packages of the top-level internal directory.
package ports

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// Registry is the content of a dev-ports.yaml.
type Registry struct {
	// File is where it was read from; it is empty if there was no file.
	File string
	// Band is where other ports come from. The zero value means 15100-15999.
	Band Band
	// Entries are in the file's order.
	Entries []Entry

	faults []fault
	// checkout and together are set by For.
	checkout string
	together []string
}

// For returns a registry that gives each name the same port of the band every time, if that port is free. The port
// follows from the path of the checkout and the name, so nothing is stored, and other checkouts rarely want it too.
// together lists the names that are leased at the same time, which then do not compete for a port.
func (r *Registry) For(checkout string, together []string) *Registry {
	if r == nil {
		return nil
	}
	own := *r
	own.checkout, own.together = checkout, together
	return &own
}

// Band is a range of ports, including both ends.
type Band struct{ Start, End int }

// The default lies below every system's ephemeral range, where an outgoing
// connection could take a leased port before the app binds it.
var defaultBand = Band{Start: 15100, End: 15999}

// Entry is one registered port.
type Entry struct {
	Name        string
	Port        int
	Description string
	Line        int
}

// ConfigError is an error in the registry, or an override that cannot be used.
type ConfigError struct{ Err error }

func (e *ConfigError) Error() string { return e.Err.Error() }

func (e *ConfigError) Unwrap() error { return e.Err }

// Find loads dev-ports.yaml or dev-ports.yml from dir or a directory above it,
// up to the top of the git checkout. Without one, the registry is empty.
func Find(dir string) (*Registry, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path, err := yamltree.FindInCheckout(dir, "dev-ports")
	switch {
	case err != nil:
		return nil, &ConfigError{Err: err}
	case path == "":
		return &Registry{Band: defaultBand}, nil
	}
	return Load(path)
}

// Load reads a registry. It fails if the file or its band cannot be read, and its
// error then joins a [*ConfigError] for every fault. A faulty entry fails only
// the lease of its own name, and [Registry.Check].
func Load(path string) (*Registry, error) {
	root, err := yamltree.Load(path)
	if err != nil {
		return nil, &ConfigError{Err: err}
	}
	return decode(path, root)
}

// Variable returns the variable that overrides a name's port: DEV_PORT_ and the
// name in upper case, with _ for everything but letters and digits.
func Variable(name string) string {
	return "DEV_PORT_" + strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(r)
		}
		return '_'
	}, name)
}

// A fault is an error in the registry.
type fault struct {
	err *yamltree.Error
	// names are the entries that cannot be leased because of it.
	names []string
	// onlyIfUsed is set for text such as "30s", which is a mistyped port only if its name is used as one.
	onlyIfUsed bool
}

// Check returns the faults of the named entries or, with no names, of all entries.
// Its error joins a [*ConfigError] for each, in the order of the file.
func (r *Registry) Check(names ...string) error {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[Variable(name)] = true
	}
	var errs []error
	for _, f := range r.faults {
		used := slices.ContainsFunc(f.names, func(name string) bool { return wanted[Variable(name)] })
		if used || len(names) == 0 && !f.onlyIfUsed {
			errs = append(errs, &ConfigError{Err: f.err})
		}
	}
	return errors.Join(errs...)
}
