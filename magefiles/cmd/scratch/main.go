// Command scratch runs apps and tests away from the real home. It has the same
// verbs as the mage targets, for Task, Playwright and shells. See `scratch help`.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

func main() {
	if exit, failed := errors.AsType[*verbs.Exit](dispatch(context.Background(), verbs.Process(), os.Args[1:])); failed {
		os.Exit(exit.ExitStatus())
	}
}

func dispatch(ctx context.Context, c verbs.Caller, args []string) error {
	r, err := parse(args)
	if err != nil {
		return c.Fail("scratch", verbs.Usage("%w", err))
	}
	switch r.verb {
	case "run":
		return c.Run(ctx, r.name, r.words)
	case "up":
		return c.Up(ctx, r.name, verbs.UpOptions{JSON: r.flags["--json"], UntilStdinCloses: r.flags["--until-stdin-closes"]})
	case "restart":
		return c.Restart(ctx)
	case "status":
		return c.Status(ctx)
	case "test":
		return c.Test(ctx, r.name, r.words)
	case "list":
		return c.List(ctx)
	case "sweep":
		return c.Sweep(ctx, r.flags["--all"])
	case "ports":
		return c.Ports(ctx)
	case "doctor":
		return c.Doctor(ctx)
	case "init":
		return c.Init(ctx)
	case "version":
		return c.Version(ctx)
	}
	_, err = c.Stdout.WriteString(help(r.name))
	return c.Fail("help", err)
}
