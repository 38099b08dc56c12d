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
	err := dispatch(context.Background(), verbs.Process(), os.Args[1:])
	if exit, failed := errors.AsType[*verbs.Exit](err); failed {
		os.Exit(exit.ExitStatus())
	}
}

func dispatch(ctx context.Context, c verbs.Caller, args []string) error {
	r, err := parse(args)
	if err != nil {
		return c.Fail("scratch", verbs.Usage("%w", err))
	}
	v, _ := find(r.verb) // parse has checked the name.
	c.Flags = r.flags
	return v.run(ctx, c, r)
}
