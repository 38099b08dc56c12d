// Code generated from the table in magefiles/internal/verbs. DO NOT EDIT.

// Package scratch holds the mage targets that boot the apps of scratch.yaml.
//
// Import it in a magefile with the comment "//mage:import scratch". A target shows its own failure, and its error
// carries the exit code. Return that error unwrapped, or mage exits with 1.
package scratch

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/target"
)

// Run boots an app, proves its isolation, runs its suite and cleans up.
// Run it as: mage scratch:run APP [--learn] [--write] [--quiet] [-v] [--reuse] [-- ARGS].
// ARGS, after those in SUITE_ARGS, are appended to the suite's command.
// An app with no suite takes them as the command. APP:NAME runs one of the app's suites.
// --learn or SCRATCH_LEARN:
// find in one run all that scratch.yaml lacks.
// --write:
// with --learn, add that to scratch.yaml (or set SCRATCH_LEARN=write).
// --quiet or SCRATCH_QUIET:
// add nothing to the output of a run that passes.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// --reuse or SCRATCH_REUSE:
// bring the live stack up to date, and run the suite against it.
// This target comes from scratchkit.
func Run(ctx context.Context, app string) error { return target.Do(ctx, "run", app) }

// Up boots an app as a live stack, and shows its log until Ctrl-C.
// Run it as: mage scratch:up APP [-d] [--idle D] [--json] [--until-stdin-closes] [-v].
// If the app has a detached stack, up applies what has changed since, and keeps the data.
// --detach or SCRATCH_DETACH:
// return once it is ready, and leave it running.
// --idle D or SCRATCH_IDLE:
// stop after that long with no verb and no client; 2h with -d, and 0 is never.
// --json:
// print name, baseURL, root, ports, control, log and needs on stdout once ready.
// --until-stdin-closes:
// stop when stdin ends; a clean stop once the app is ready.
// --verbose or SCRATCH_VERBOSE:
// show each step and proof, and more of the logs after a failure.
// This target comes from scratchkit.
func Up(ctx context.Context, app string) error { return target.Do(ctx, "up", app) }

// List shows live, detached, stale and kept roots.
// This target comes from scratchkit.
func List(ctx context.Context) error { return target.Do(ctx, "list", "") }

// Sweep removes stale roots and ends their processes.
// Run it as: mage scratch:sweep [--all].
// --all:
// also remove this checkout's kept roots, build outputs and shared homes, unless in use.
// This target comes from scratchkit.
func Sweep(ctx context.Context) error { return target.Do(ctx, "sweep", "") }

// Ports shows dev-ports.yaml, who holds each port, and conflicts.
// This target comes from scratchkit.
func Ports(ctx context.Context) error { return target.Do(ctx, "ports", "") }

// Doctor shows the guard level and every fault in the configuration.
// Run it as: mage scratch:doctor [--check].
// --check or SCRATCH_CHECK:
// commit real accidents against a stand-in home, and show which are blocked and named.
// This target comes from scratchkit.
func Doctor(ctx context.Context) error { return target.Do(ctx, "doctor", "") }

// Init writes the starter files that this repo lacks.
// Run it as: mage scratch:init [--from FILE].
// It drafts apps from the repo's compose file or Procfile. No file is ever overwritten.
// --from FILE:
// draft from this compose file, and not the usual one.
// This target comes from scratchkit.
func Init(ctx context.Context) error { return target.Do(ctx, "init", "") }
