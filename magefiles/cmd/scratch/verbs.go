package main

import (
	"context"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// A verb is one entry of the table that parsing, help and dispatch all read.
type verb struct {
	// operand is how the usage line shows the verb's argument. One in brackets is optional.
	name, operand string
	flags         []verbs.Flag
	// takesWords is set if the verb takes words after --.
	takesWords       bool
	summary, details string
	run              action
}

type action func(ctx context.Context, c verbs.Caller, r request) error

// noArguments makes the action of a verb that has no operand and takes no words.
func noArguments(method func(verbs.Caller, context.Context) error) action {
	return func(ctx context.Context, c verbs.Caller, _ request) error { return method(c, ctx) }
}

func allVerbs() []verb {
	return []verb{{
		name: "run", operand: "APP", takesWords: true,
		flags:   []verbs.Flag{verbs.Learn, verbs.Write, verbs.Quiet},
		summary: "boot an app, prove its isolation, run its suite, clean up",
		details: "ARGS, after those in SUITE_ARGS, are appended to the suite's command.\n" +
			"An app with no suite takes them as the command.",
		run: func(ctx context.Context, c verbs.Caller, r request) error { return c.Run(ctx, r.name, r.words) },
	}, {
		name: "up", operand: "APP", flags: []verbs.Flag{verbs.JSON, verbs.UntilStdinCloses},
		summary: "boot an app and show its log until Ctrl-C",
		run:     func(ctx context.Context, c verbs.Caller, r request) error { return c.Up(ctx, r.name) },
	}, {
		name:    "restart",
		summary: "inside a suite: restart its app, with the same root and ports",
		details: "Elsewhere, set SCRATCH_CONTROL to the control socket that `up --json` prints.",
		run:     noArguments(verbs.Caller.Restart),
	}, {
		name:    "status",
		summary: "inside a suite: describe its app as up --json does",
		details: "The exit code is 3 if the app has violated its isolation, and 4 if it has crashed.",
		run:     noArguments(verbs.Caller.Status),
	}, {
		name: "test", operand: "[NAME]", takesWords: true,
		flags:   []verbs.Flag{verbs.Policy, verbs.Learn, verbs.Write, verbs.Quiet},
		summary: "run the Go tests, or a named suite, under the guard",
		details: "ARGS, after those in TEST_ARGS, go to go test or to the command of test.suites.NAME.\n" +
			"With -json among them, the run is quiet. UNIT_GO picks another installed go.",
		run: func(ctx context.Context, c verbs.Caller, r request) error { return c.Test(ctx, r.name, r.words) },
	}, {
		name: "list", summary: "show live, stale and kept roots", run: noArguments(verbs.Caller.List),
	}, {
		name: "sweep", flags: []verbs.Flag{verbs.All},
		summary: "remove stale roots and end their processes",
		run:     noArguments(verbs.Caller.Sweep),
	}, {
		name:    "ports",
		summary: "show dev-ports.yaml, who holds each port, and conflicts",
		run:     noArguments(verbs.Caller.Ports),
	}, {
		name: "doctor", flags: []verbs.Flag{verbs.Check},
		summary: "show the guard level and every fault in the configuration",
		run:     noArguments(verbs.Caller.Doctor),
	}, {
		name:    "init",
		summary: "write the starter files that this repo lacks",
		details: "No file is ever overwritten.",
		run:     noArguments(verbs.Caller.Init),
	}, {
		name: "version", summary: "show the version", run: noArguments(verbs.Caller.Version),
	}, {
		name: "help", operand: "[VERB]", summary: "show this, or more about a verb", run: showHelp,
	}}
}
