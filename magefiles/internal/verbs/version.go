package verbs

import (
	"context"
	"runtime"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/starter"
)

// Version shows the version of the toolkit.
func (c Caller) Version(ctx context.Context) error {
	return c.runPlain(ctx, "version", func(_ context.Context, out *console.Console) error {
		out.Printf("scratch %s %s %s/%s", starter.Running().Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return nil
	})
}
