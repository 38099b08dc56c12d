// Package scratch holds the mage targets that boot the apps of scratch.yaml.
// Import it in a magefile with the comment "//mage:import scratch".
//
// A target shows its own failure, and its error carries the exit code. Return
// that error unwrapped, or mage exits with 1.
package scratch

import (
	"context"
	"slices"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// Run boots an app in a scratch root, proves its isolation, runs its suite and cleans up.
// Words after -- and in SUITE_ARGS are appended to the suite's command.
// SCRATCH_KEEP=1 or SCRATCH_KEEP=failed keeps the root.
// SCRATCH_REUSE=1 runs the suite against the live stack that scratch:up holds.
// SCRATCH_LEARN=1 goes on past violations, and SCRATCH_LEARN=write also edits scratch.yaml.
// This target comes from scratchkit.
func Run(ctx context.Context, app string) error {
	return target.Do(func(c verbs.Caller, words []string) error { return c.Run(ctx, app, words) }, "run", app)
}

// Up boots an app in a scratch root and shows its log until Ctrl-C.
// SCRATCH_DETACH=1 returns once it is ready, and leaves it running until it has been idle for SCRATCH_IDLE (2h).
func Up(ctx context.Context, app string) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Up(ctx, app) }), "up", app)
}

// List shows the live, stale and kept scratch roots.
func List(ctx context.Context) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.List(ctx) }), "list")
}

// Sweep removes stale scratch roots and ends their processes.
// With "-- --all" it also removes this checkout's kept roots, build outputs and shared homes.
// This target comes from scratchkit.
func Sweep(ctx context.Context) error {
	return target.Do(withFlag(verbs.All, func(c verbs.Caller) error { return c.Sweep(ctx) }), "sweep")
}

// withFlag is for a target whose only word after -- may be one flag.
func withFlag(flag verbs.Flag, verb func(verbs.Caller) error) func(verbs.Caller, []string) error {
	return func(c verbs.Caller, words []string) error {
		if slices.Equal(words, []string{flag.Name}) {
			c.Flags, words = map[string]string{flag.Name: "1"}, nil
		}
		return target.NoWords(verb)(c, words)
	}
}

// Ports shows dev-ports.yaml, who holds each port, and any conflict.
func Ports(ctx context.Context) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Ports(ctx) }), "ports")
}

// Doctor shows this machine's guard level and every fault in the configuration.
// With "-- --check" or SCRATCH_CHECK=1 it also commits real accidents against a stand-in home, and shows which are
// blocked and named.
// This target comes from scratchkit.
func Doctor(ctx context.Context) error {
	return target.Do(withFlag(verbs.Check, func(c verbs.Caller) error { return c.Doctor(ctx) }), "doctor")
}

// Init writes the starter files that this repo lacks, and overwrites none.
func Init(ctx context.Context) error {
	return target.Do(target.NoWords(func(c verbs.Caller) error { return c.Init(ctx) }), "init")
}
