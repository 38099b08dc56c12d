package ports

import (
	"context"
	"errors"
	"strings"
	"unicode"
)

// Use is the state of a port at one moment.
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

// sanitize makes text from another process safe to print on one line.
func sanitize(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxHolder)], "")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
