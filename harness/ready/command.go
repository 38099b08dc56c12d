package ready

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
)

// Command holds when a command exits with 0. It runs as the app does: in its
// folder and environment, from which the words expand, and under its guard.
func Command(words ...string) Probe { return Probe{[]condition{command(slices.Clone(words))}} }

type command []string

func (c command) String() string { return "command " + strings.Join(c, " ") }

func (c command) check() error {
	if len(c) == 0 || c[0] == "" {
		return keyerr.At(errors.New("the command is empty"), "ready", "command")
	}
	return nil
}

func (c command) newAttempt(w *waiter) attempt {
	limit := attemptTimeout(5 * time.Second)
	return func(ctx context.Context) (pollRate, error) {
		if w.Run == nil {
			return pollSlow, errors.New("the target cannot run commands")
		}
		return pollSlow, limit.try(ctx, func(ctx context.Context) error { return w.Run(ctx, c) })
	}
}
