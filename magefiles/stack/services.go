package stack

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// Services shows the services that an app can use, and which are installed.
func Services(ctx context.Context) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Services(ctx) }), "services")
}
