package ports

import (
	"errors"
	"slices"

	"github.com/scratchkit/scratchkit/ports/yamltree"
)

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
