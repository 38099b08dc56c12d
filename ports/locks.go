package ports

import (
	"context"
)

// maxHolder is the longest description of a holder, in bytes.
const maxHolder = 512

// locks is one way to reserve ports across all processes of the machine.
type locks interface {
	// lock fails with errLeased if someone holds the port. It does not contact the holder.
	lock(port int, holder string) (unlock func() error, err error)
	// holder reports whether someone holds the port, and who if that can be learned.
	holder(ctx context.Context, port int) (who string, leased bool)
}
