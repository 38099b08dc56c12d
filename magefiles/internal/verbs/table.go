// Package verbs holds what the scratch command, the mage targets and the tasks all do.
//
// The table in this file lists every verb with its flags. The command's parser and help read it, and so does init.
// The packages of mage targets and magefiles/Taskfile.yml are generated from it, so run go generate after a change.
//
// A verb is a method of [Caller]. It shows its own failure in full and returns an [*Exit].
//
// The package may import internal, ports, harness, magefiles/project, and any package of magefiles/internal but target.
package verbs

//go:generate go test -run TestGeneratedFilesMatchTheTable -update

import (
	"context"
	"strings"
)

// A Verb is one entry of the table.
type Verb struct {
	// Operand is how the usage line shows the verb's argument. An operand in brackets is optional.
	Name, Operand string
	Flags         []Flag
	// Words is how the usage line shows the words after --. It is empty if the verb takes none.
	Words string
	// Summary continues a sentence that starts with the verb's name. Details are the end of the verb's help.
	Summary, Details string
	// Interactive is set if the verb hands the terminal to a command.
	Interactive bool
	// Package is the directory in magefiles that has the verb's mage target. It is empty for no target of that name.
	Package string
	// OtherTargets run the verb under another name.
	OtherTargets []Target

	run action
}

// A Flag is an option of a verb. A verb reads it with [Caller.Value] or [Caller.Switch].
type Flag struct {
	// Name includes the two dashes, and Short, if the flag has one, its dash.
	Name, Short string
	// Value is how help shows the flag's value, such as "P". It is empty for a flag that takes none.
	Value string
	// Variable is an environment variable that gives the value when the flag is absent. It may be empty.
	Variable string
	Help     string
	// Repeats is set if the flag may be given several times. Its values are then joined as in PATH.
	Repeats bool
}

// The flags of all verbs.
var (
	learnFlag = Flag{Name: "--learn", Variable: "SCRATCH_LEARN", Help: "find in one run all that scratch.yaml lacks"}
	writeFlag = Flag{Name: "--write", Help: "with --learn, add that to scratch.yaml (or set SCRATCH_LEARN=write)"}
	quietFlag = Flag{
		Name: "--quiet", Variable: "SCRATCH_QUIET", Help: "add nothing to the output of a run that passes",
	}
	verboseFlag = Flag{
		Name: "--verbose", Short: "-v", Variable: "SCRATCH_VERBOSE",
		Help: "show each step and proof, and more of the logs after a failure",
	}
	reuseFlag = Flag{
		Name: "--reuse", Variable: "SCRATCH_REUSE",
		Help: "bring the live stack up to date, and run the suite against it",
	}
	detachFlag = Flag{
		Name: "--detach", Short: "-d", Variable: "SCRATCH_DETACH",
		Help: "return once it is ready, and leave it running",
	}
	idleFlag = Flag{
		Name: "--idle", Value: "D", Variable: "SCRATCH_IDLE",
		Help: "stop after that long with no verb and no client; 2h with -d, and 0 is never",
	}
	jsonFlag = Flag{
		Name: "--json", Help: "print name, baseURL, root, ports, control, log and needs on stdout once ready",
	}
	untilStdinClosesFlag = Flag{
		Name: "--until-stdin-closes", Help: "stop when stdin ends; a clean stop once the app is ready",
	}
	// SCRATCH_BUILD cannot be this flag's variable, because it names the build's directory.
	buildFlag = Flag{
		Name: "--build", Variable: "SCRATCH_REBUILD",
		Help: "first bring the stack up to date: its config, builds and jobs",
	}
	followFlag = Flag{Name: "--follow", Short: "-f", Variable: "SCRATCH_FOLLOW", Help: "go on until the stack ends"}
	tailFlag   = Flag{
		Name: "--tail", Value: "N", Variable: "SCRATCH_TAIL", Help: "show only the last N lines of each log",
	}
	// SCRATCH_POLICY is not this flag's variable, because only the flag wins over scratch.yaml.
	policyFlag     = Flag{Name: "--policy", Value: "P", Help: "standard or strict, whatever scratch.yaml says"}
	allowWriteFlag = Flag{
		Name: "--allow-write", Value: "PATH", Variable: "SCRATCH_ALLOW_WRITE", Repeats: true,
		Help: "let this run change a file or directory, such as golden files; may be repeated",
	}
	allFlag = Flag{
		Name: "--all", Help: "also remove this checkout's kept roots, build outputs and shared homes, unless in use",
	}
	fromFlag  = Flag{Name: "--from", Value: "FILE", Help: "draft from this compose file, and not the usual one"}
	checkFlag = Flag{
		Name: "--check", Variable: "SCRATCH_CHECK",
		Help: "commit real accidents against a stand-in home, and show which are blocked and named",
	}
)

const whichStack = "It uses the stack of the suite that calls it, or of SCRATCH_CONTROL; else the one live stack\n" +
	"of this checkout that has APP. Without APP it means the app that the stack was started for."

// table is a function, and not a variable, because the verbs help and init refer to it.
func table() []Verb {
	return []Verb{{
		Name: "run", Operand: "APP", Words: "[-- ARGS]", Package: "scratch", run: withWords(Caller.Run),
		Flags:   []Flag{learnFlag, writeFlag, quietFlag, verboseFlag, reuseFlag},
		Summary: "boots an app, proves its isolation, runs its suite and cleans up",
		Details: "ARGS, after those in SUITE_ARGS, are appended to the suite's command.\n" +
			"An app with no suite takes them as the command. APP:NAME runs one of the app's suites.",
		OtherTargets: []Target{{
			Package: "backup", Name: "backup", Fixed: "backup",
			Summary: "boots the app named backup, proves its isolation and runs its suite",
		}},
	}, {
		Name: "up", Operand: "APP", Package: "scratch", run: withOperand(Caller.Up),
		Flags:   []Flag{detachFlag, idleFlag, jsonFlag, untilStdinClosesFlag, verboseFlag},
		Summary: "boots an app as a live stack, and shows its log until Ctrl-C",
		Details: "If the app has a detached stack, up applies what has changed since, and keeps the data.",
	}, {
		Name: "down", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Down),
		Summary: "stops a live stack and removes its roots",
		Details: "In place of APP it takes a root from list, by its path or its name, of any checkout.\n" +
			"It also ends a stack that is booting, suspended or hung. The exit code is that of status.\n" + whichStack,
	}, {
		Name: "restart", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Restart),
		Flags:   []Flag{buildFlag, verboseFlag},
		Summary: "restarts an app that is up, with the same root and ports",
		Details: whichStack,
	}, {
		Name: "stop", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Stop),
		Summary: "takes one app down and keeps its data and ports, to test an outage",
		Details: "The rest of its stack runs on. start, restart, reset and up -d bring it back.\n" + whichStack,
	}, {
		Name: "start", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Start),
		Summary: "brings back an app that was stopped or has crashed, with its data",
		Details: "It returns once the app is ready, and does nothing to an app that runs.\n" + whichStack,
	}, {
		Name: "reset", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Reset),
		Flags:   []Flag{verboseFlag},
		Summary: "puts a whole stack back as it was when first ready",
		Details: "A live stack first takes over what has changed in its config and its code.\n" + whichStack,
	}, {
		Name: "database", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Database),
		Summary: "prints the DSN of a fresh copy of a service's database",
		Details: "The copy has the data as it was when first ready, and lasts until the stack is reset or stops.\n" +
			whichStack,
	}, {
		Name: "status", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Status),
		Summary: "describes an app that is up, as up --json does",
		Details: "The exit code is 3 if its stack has violated its isolation, and 4 if it has crashed.\n" + whichStack,
	}, {
		Name: "logs", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Logs),
		Flags:   []Flag{followFlag, tailFlag},
		Summary: "shows the log of an app that is up, or of its whole stack",
		Details: "A line such as --- boot 2, at 15:04:05 --- comes before each boot but the first.",
	}, {
		Name: "env", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Env),
		Summary: "prints the variables that lead to an app that is up",
		Details: `Use it as eval "$(scratch env APP)".`,
	}, {
		Name: "exec", Operand: "[APP]", Words: "-- COMMAND", Package: "stack", run: withWords(Caller.Exec),
		Flags: []Flag{quietFlag, verboseFlag}, Interactive: true,
		Summary: "runs a command under a live app's guard, or in a new sandbox",
		Details: "Without APP it needs no scratch.yaml, and has the policy standard.\n" +
			"The exit code is the command's, or 3 after a violation.",
	}, {
		Name: "shell", Operand: "[APP]", Package: "stack", run: withOperand(Caller.Shell), Interactive: true,
		Summary: "opens your shell under a live app's guard, or in a new sandbox",
	}, {
		Name: "test", Operand: "[NAME]", Words: "[-- ARGS]", run: withWords(Caller.Test),
		Flags:   []Flag{policyFlag, allowWriteFlag, learnFlag, writeFlag, quietFlag, verboseFlag},
		Summary: "runs the Go tests, or a named suite, under the guard",
		Details: "ARGS, after those in TEST_ARGS, go to go test or to the command of test.suites.NAME.\n" +
			"In a repo without Go tests, it runs all of test.suites. With no test to run, the exit code is 2.\n" +
			"For go's own -v, write -- -v. With -json among ARGS, the run is quiet.\n" +
			"UNIT_GO picks another installed go.",
		OtherTargets: []Target{{
			Package: "test", Name: "safe",
			Summary: "runs the Go tests away from the real home, and names any that violate the isolation",
		}, {
			Package: "test", Name: "suite", Operand: "SUITE",
			Summary: "runs an entry of test.suites in scratch.yaml under the guard",
		}},
	}, {
		Name: "list", Package: "scratch", run: noArguments(Caller.List),
		Summary: "shows live, detached, stale and kept roots",
	}, {
		Name: "sweep", Package: "scratch", run: noArguments(Caller.Sweep),
		Flags:   []Flag{allFlag},
		Summary: "removes stale roots and ends their processes",
	}, {
		Name: "ports", Package: "scratch", run: noArguments(Caller.Ports),
		Summary: "shows dev-ports.yaml, who holds each port, and conflicts",
	}, {
		Name: "services", Package: "stack", run: noArguments(Caller.Services),
		Summary: "shows the services that an app can use, and which are installed",
	}, {
		Name: "install", Package: "stack", run: noArguments(Caller.Install),
		Summary: "installs the services of scratch.yaml that are missing",
		Details: "It runs your micromamba, mamba or conda, with only the channel conda-forge. No other verb downloads.",
	}, {
		Name: "doctor", Package: "scratch", run: noArguments(Caller.Doctor),
		Flags:   []Flag{checkFlag},
		Summary: "shows the guard level and every fault in the configuration",
	}, {
		Name: "init", Package: "scratch", run: noArguments(Caller.Init),
		Flags:   []Flag{fromFlag},
		Summary: "writes the starter files that this repo lacks",
		Details: "It drafts apps from the repo's compose file or Procfile. No file is ever overwritten.",
	}, {
		Name: "version", run: noArguments(Caller.Version),
		Summary: "shows the version",
	}, {
		Name: "help", Operand: "[VERB]", run: withOperand(Caller.Help),
		Summary: "shows this, or more about a verb",
	}}
}

// An action calls a verb's method with the parts of a request that the method takes.
type action func(context.Context, Caller, request) error

func noArguments(method func(Caller, context.Context) error) action {
	return func(ctx context.Context, c Caller, _ request) error { return method(c, ctx) }
}

func withOperand(method func(Caller, context.Context, string) error) action {
	return func(ctx context.Context, c Caller, r request) error { return method(c, ctx, r.operand) }
}

func withWords(method func(Caller, context.Context, string, []string) error) action {
	return func(ctx context.Context, c Caller, r request) error { return method(c, ctx, r.operand, r.words) }
}

// A Target is a verb as mage and Task offer it.
type Target struct {
	// Package and Summary are as in [Verb]. Name is in lower case, and unique among all packages.
	Package, Name, Summary string
	// Operand is as in [Verb], and also names the Task variable that gives the operand.
	Operand string
	// Fixed is what the verb gets as its operand if the target takes none.
	Fixed string
	// Verb is set by [Targets].
	Verb Verb
}

// Targets lists the targets of all verbs.
func Targets() (all []Target) {
	for _, v := range table() {
		if v.Package != "" {
			all = append(all, Target{Package: v.Package, Name: v.Name, Summary: v.Summary, Operand: v.Operand, Verb: v})
		}
		for _, t := range v.OtherTargets {
			t.Verb = v
			all = append(all, t)
		}
	}
	return all
}

// FullName is the name of the task, and of the mage target under the usual alias of its package.
func (t Target) FullName() string {
	if t.Package == "test" {
		return "test:" + t.Name
	}
	return "scratch:" + t.Name
}

// NeedsOperand reports whether the target has an operand that is not optional.
func (t Target) NeedsOperand() bool { return isRequired(t.Operand) }

func isRequired(operand string) bool { return operand != "" && !strings.HasPrefix(operand, "[") }

// Signature ends the comment of each generated mage target. It tells our targets from a user's own in mage's help.
const Signature = "This target comes from scratchkit."
