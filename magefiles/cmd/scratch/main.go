// Command scratch runs apps and tests away from the real home. It has the same
// verbs as the mage targets, for Task, Playwright and shells. See `scratch help`.
package main

import (
	"context"
	"os"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

func main() { os.Exit(verbs.ExitStatus(verbs.Process().Main(context.Background(), os.Args[1:]))) }
