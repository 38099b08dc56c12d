//go:build mage

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness/command"
)

// Bench measures the toolkit beside its peers, and prints a table.
// BENCH is a regular expression that picks rows; BENCH_ROUNDS sets the rounds of each.
func Bench(ctx context.Context) error { return taggedTests(ctx, "bench") }

// Soak makes many runs at once, kills a third of them, and checks that nothing is left or lost.
// SOAK_RUNS is their number (1000); SOAK_SEED repeats an earlier plan.
func Soak(ctx context.Context) error { return taggedTests(ctx, "soak") }

// taggedTests runs the internal package that has the name of its build tag.
// Given no package pattern, go test streams the output and caches nothing.
func taggedTests(ctx context.Context, name string) error {
	result, err := command.Run(ctx, nil, command.Cmd{
		Args: []string{"go", "test", "-tags", name, "-timeout", "0"}, // each command in them has its own limit
		Dir:  "magefiles/internal/" + name, Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr,
	})
	if err = cmp.Or(err, result.Err()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
