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
	// takesWords is set if the verb takes words after --. wordsUsage shows them, if they are not optional.
	takesWords       bool
	wordsUsage       string
	summary, details string
	run              action
}

type action func(ctx context.Context, c verbs.Caller, r request) error

// noArguments makes the action of a verb that has no operand and takes no words.
func noArguments(method func(verbs.Caller, context.Context) error) action {
	return func(ctx context.Context, c verbs.Caller, _ request) error { return method(c, ctx) }
}

// withApp makes the action of a verb whose operand is an app.
func withApp(method func(verbs.Caller, context.Context, string) error) action {
	return func(ctx context.Context, c verbs.Caller, r request) error { return method(c, ctx, r.name) }
}

const whichStack = "It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack\n" +
	"of this checkout that has APP. Without APP it means the app that the stack was started for."

func allVerbs() []verb {
	return []verb{{
		name: "run", operand: "APP", takesWords: true,
		flags:   []verbs.Flag{verbs.Learn, verbs.Write, verbs.Quiet, verbs.Reuse},
		summary: "boot an app, prove its isolation, run its suite, clean up",
		details: "ARGS, after those in SUITE_ARGS, are appended to the suite's command.\n" +
			"An app with no suite takes them as the command. APP:NAME runs one of the app's suites.",
		run: func(ctx context.Context, c verbs.Caller, r request) error { return c.Run(ctx, r.name, r.words) },
	}, {
		name: "up", operand: "APP", flags: []verbs.Flag{verbs.Detach, verbs.Idle, verbs.JSON, verbs.UntilStdinCloses},
		summary: "boot an app as a live stack, and show its log until Ctrl-C",
		run:     withApp(verbs.Caller.Up),
	}, {
		name: "down", operand: "[APP]",
		summary: "stop a live stack and remove its roots",
		details: "The exit code is that of status.\n" + whichStack,
		run:     withApp(verbs.Caller.Down),
	}, {
		name: "restart", operand: "[APP]", flags: []verbs.Flag{verbs.Build},
		summary: "restart an app that is up, with the same root and ports",
		details: whichStack,
		run:     withApp(verbs.Caller.Restart),
	}, {
		name: "reset", operand: "[APP]",
		summary: "put a whole stack back as it was when first ready",
		details: whichStack,
		run:     withApp(verbs.Caller.Reset),
	}, {
		name: "status", operand: "[APP]",
		summary: "describe an app that is up, as up --json does",
		details: "The exit code is 3 if its stack has violated its isolation, and 4 if it has crashed.\n" + whichStack,
		run:     withApp(verbs.Caller.Status),
	}, {
		name: "logs", operand: "[APP]", flags: []verbs.Flag{verbs.Follow},
		summary: "show the log of an app that is up, or of its whole stack",
		run:     withApp(verbs.Caller.Logs),
	}, {
		name: "env", operand: "APP",
		summary: "print the variables that lead to an app that is up",
		details: `Use it as eval "$(scratch env APP)".`,
		run:     withApp(verbs.Caller.Env),
	}, {
		name: "exec", operand: "[APP]", takesWords: true, wordsUsage: "-- COMMAND", flags: []verbs.Flag{verbs.Quiet},
		summary: "run a command under a live app's guard, or in a new sandbox",
		details: "Without APP it needs no scratch.yaml, and has the policy standard.\n" +
			"The exit code is the command's, or 3 after a violation.",
		run: func(ctx context.Context, c verbs.Caller, r request) error { return c.Exec(ctx, r.name, r.words) },
	}, {
		name: "shell", operand: "[APP]",
		summary: "open your shell under a live app's guard, or in a new sandbox",
		run:     withApp(verbs.Caller.Shell),
	}, {
		name: "test", operand: "[NAME]", takesWords: true,
		flags:   []verbs.Flag{verbs.Policy, verbs.AllowWrite, verbs.Learn, verbs.Write, verbs.Quiet},
		summary: "run the Go tests, or a named suite, under the guard",
		details: "ARGS, after those in TEST_ARGS, go to go test or to the command of test.suites.NAME.\n" +
			"In a repo without Go tests, it runs all of test.suites. With no test to run, the exit code is 2.\n" +
			"With -json among ARGS, the run is quiet. UNIT_GO picks another installed go.",
		run: func(ctx context.Context, c verbs.Caller, r request) error { return c.Test(ctx, r.name, r.words) },
	}, {
		name: "list", summary: "show live, detached, stale and kept roots", run: noArguments(verbs.Caller.List),
	}, {
		name: "sweep", flags: []verbs.Flag{verbs.All},
		summary: "remove stale roots and end their processes",
		run:     noArguments(verbs.Caller.Sweep),
	}, {
		name:    "ports",
		summary: "show dev-ports.yaml, who holds each port, and conflicts",
		run:     noArguments(verbs.Caller.Ports),
	}, {
		name:    "services",
		summary: "show the services that `use` takes, and which are installed",
		run:     noArguments(verbs.Caller.Services),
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
