package verbs

import (
	"context"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
)

// All is the flag of sweep.
var All = Flag{
	Name: "--all", Help: "also remove this checkout's kept roots, build outputs and shared homes, unless in use",
}

// Sweep removes stale roots and, with [All], what this checkout has kept.
func (c Caller) Sweep(ctx context.Context) error {
	return c.runPlain(ctx, "sweep", func(ctx context.Context, out *console.Console) error {
		swept, err := harness.Sweep(ctx, harness.SweepOptions{All: c.On(All), Repo: c.projectDir()})
		for _, path := range swept.Removed {
			out.Printf("removed %s", path)
		}
		for _, path := range swept.InUse {
			out.Printf("in use  %s", path)
		}
		if err == nil || len(swept.Removed) > 0 {
			out.Printf("sweep: removed %s, ended %s", console.Count(len(swept.Removed), "folder"),
				console.Count(swept.Ended, "process"))
		}
		return err
	})
}
