// Package keyerr ties an error to the setting that caused it. Of this repository it imports only joined.
package keyerr

import (
	"errors"
	"strings"

	"github.com/scratchkit/scratchkit/internal/joined"
)

// Error is a bad setting. Key is its path as scratch.yaml spells it, with list indexes from 0.
type Error struct {
	Key []string
	Err error
}

func (e *Error) Error() string { return strings.Join(e.Key, ".") + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// At attaches the key of a setting to err. It returns nil for nil.
func At(err error, key ...string) error {
	if err == nil {
		return nil
	}
	return &Error{key, err}
}

// Each calls visit for each of the errors joined in err. The key is nil for an error that has none.
func Each(err error, visit func(key []string, err error)) {
	for _, one := range joined.Split(err) {
		if e, ok := one.(*Error); ok { //nolint:errorlint // a wrapped error must stay whole
			visit(e.Key, e.Err)
		} else {
			visit(nil, one)
		}
	}
}

// A List collects errors, each with the key of the setting that caused it.
type List []error

// Add adds err unless it is nil. Without a key, err keeps any that it has.
func (l *List) Add(err error, key ...string) {
	if len(key) > 0 {
		err = At(err, key...)
	}
	if err != nil {
		*l = append(*l, err)
	}
}

// Err joins the errors.
func (l List) Err() error { return errors.Join(l...) }
