package ports

import (
	"context"
	"errors"
	"strings"
	"unicode"
)

// maxHolder bounds a holder's text, in bytes.
const maxHolder = 512

// locks is one way to hold ports against the whole machine.
type locks interface {
	// lock fails with errLeased if someone holds the port. It contacts nobody.
	lock(port int, holder string) (unlock func() error, err error)
	// holder reports whether someone holds the port, and who if that can be learned.
	holder(ctx context.Context, port int) (who string, leased bool)
}

// Use is what has a port at one moment.
type Use struct {
	// Leased means that a lease is held; Busy, that something has bound the port.
	Leased, Busy bool
	// Holder is who leases the port or else listens on it, where that can be learned.
	Holder string
}

// Inspect reports on a port without leasing it. It waits at most half a second
// for a holder to name itself.
func Inspect(ctx context.Context, port int) Use {
	var use Use
	use.Holder, use.Leased = machineLocks().holder(ctx, port)
	use.Busy = errors.Is(probe(port), errBusy)
	if use.Busy && !use.Leased {
		use.Holder = listener(ctx, port)
	}
	return use
}

// explain completes "the port is ..." for a reason that take gave.
func explain(ctx context.Context, port int, reason error) string {
	var who string
	switch {
	case errors.Is(reason, errLeased):
		who, _ = machineLocks().holder(ctx, port)
	case errors.Is(reason, errBusy):
		who = listener(ctx, port)
	default:
		return reason.Error()
	}
	if who == "" {
		who = "another process"
	}
	return reason.Error() + " by " + who
}

// sanitize makes another process's text fit for one line of a terminal.
func sanitize(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxHolder)], "")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
