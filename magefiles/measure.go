//go:build mage

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/scratchkit/scratchkit/harness/command"
)

// Bench measures the toolkit beside its peers, and prints a table.
// BENCH is a regular expression that picks rows; BENCH_ROUNDS sets the rounds of each.
func Bench(ctx context.Context) error { return goTest(ctx, "bench", "-tags", "bench") }

// Soak runs the long stress tests, then makes many runs at once, kills a third, and checks that nothing is left.
// SOAK_RUNS is the number of runs (1000); SOAK_SEED repeats an earlier plan.
func Soak(ctx context.Context) error {
	return errors.Join(
		goTest(ctx, "e2e", "-tags", "integration,soak", "-count=1", "-run", "^TestSoak", "./..."),
		goTest(ctx, "soak", "-tags", "soak"),
	)
}

// Systems runs the core cases on other kernels, on arm64, as in Docker, under Wine and with other versions of Go.
// It needs root on Debian, and installs the emulators. SYSTEMS picks tests, as go test's -run does;
// SYSTEMS_CASES picks a kernel's cases, and SYSTEMS_TRIES is the length of its loop under signals (1000).
func Systems(ctx context.Context) error {
	return goTest(ctx, "systems", "-tags", "systems", "-v", "-run", os.Getenv("SYSTEMS"))
}

// goTest runs go test in a directory of magefiles/internal.
// Given no package pattern, go test streams the output and caches nothing.
func goTest(ctx context.Context, name string, args ...string) error {
	result, err := command.Run(ctx, nil, command.Cmd{
		Args: append([]string{"go", "test", "-timeout", "0"}, args...), // each command in the tests has its own limit
		Dir:  "magefiles/internal/" + name, Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr,
	})
	if err = cmp.Or(err, result.Err()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
