// Package joined takes apart the errors that errors.Join makes. It imports nothing of this repository.
package joined

import "errors"

// Split returns the errors that were joined in err, at any depth, in order. An error that wraps one other stays whole.
func Split(err error) []error {
	switch e := err.(type) { //nolint:errorlint // errors.As would look inside a wrapped error
	case nil:
		return nil
	case interface{ Unwrap() []error }:
		var all []error
		for _, one := range e.Unwrap() {
			all = append(all, Split(one)...)
		}
		return all
	}
	return []error{err}
}

// Map replaces each of the errors joined in err. Those for which replace returns nil are dropped.
func Map(err error, replace func(error) error) error {
	all := Split(err)
	for i, one := range all {
		all[i] = replace(one)
	}
	return errors.Join(all...)
}
