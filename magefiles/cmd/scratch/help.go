package main

import (
	"fmt"
	"strings"
)

type verb struct {
	name, operand string
	flags         []string
	// words is set if it takes words after --.
	words         bool
	summary, more string
}

func allVerbs() []verb {
	return []verb{
		{name: "run", operand: "APP", words: true, summary: "boot an app, prove its isolation, run its suite, clean up",
			more: "ARGS, after those in SUITE_ARGS, are appended to the suite's command.\nAn app with no suite takes them as the command."},
		{name: "up", operand: "APP", flags: []string{"--json", "--until-stdin-closes"}, summary: "boot an app and show its log until Ctrl-C",
			more: "--json                print name, baseURL, root, ports, control and log on stdout once ready\n--until-stdin-closes  stop when stdin ends; a clean stop once the app is ready"},
		{name: "restart", summary: "inside a suite: restart its app, with the same root and ports",
			more: "Elsewhere, set SCRATCH_CONTROL to the control socket that `up --json` prints."},
		{name: "status", summary: "inside a suite: describe its app as up --json does",
			more: "The exit code is 3 if the app has violated its isolation, and 4 if it has died."},
		{name: "test", operand: "[NAME]", words: true, summary: "run the Go tests, or a named suite, under the guard",
			more: "ARGS, after those in TEST_ARGS, go to go test or to the command of test.suites.NAME.\nUNIT_GO picks another installed go."},
		{name: "list", summary: "show live, stale and kept roots"},
		{name: "sweep", flags: []string{"--all"}, summary: "remove stale roots and end their processes",
			more: "--all  also take this checkout's kept roots, build outputs and shared homes, unless in use"},
		{name: "ports", summary: "show dev-ports.yaml, who holds each port, and conflicts"},
		{name: "doctor", summary: "show the guard level and every fault in the configuration"},
		{name: "init", summary: "write the starter files that this repo lacks", more: "No file is ever overwritten."},
		{name: "version", summary: "show the version"},
		{name: "help", operand: "[VERB]", summary: "show this, or more about a verb"},
	}
}

func (v verb) usage() string {
	usage := strings.TrimSpace("scratch " + v.name + " " + v.operand)
	for _, flag := range v.flags {
		usage += " [" + flag + "]"
	}
	if v.words {
		usage += " [-- ARGS]"
	}
	return usage
}

func overview() string {
	var b strings.Builder
	for _, v := range allVerbs() {
		fmt.Fprintf(&b, "  %-12s %s\n", v.name+" "+v.operand, v.summary)
	}
	return b.String()
}

func help(name string) string {
	if v, err := find(name); err == nil {
		return strings.TrimSpace(fmt.Sprintf("usage: %s\n\n%s%s.\n\n%s", v.usage(), strings.ToUpper(v.summary[:1]), v.summary[1:], v.more)) + "\n"
	}
	return `scratch runs apps and tests away from the real home, as scratch.yaml describes them.

usage: scratch VERB [ARGUMENTS] [-- ARGS]

` + overview() + `
Exit codes:
  0 passed               3 isolation violated
  1 the suite failed     4 the build, the boot or the app failed
  2 bad usage or config  128+n ended by signal n

Variables:
  SCRATCH_BASE           the folder that holds the roots
  SCRATCH_KEEP           1 or failed: keep the root
  SCRATCH_GUARD          kernel, landlock or env: what the level auto means
  SCRATCH_REPORT         a file that gets one line of JSON for each run
  DEV_PORT_<NAME>        the port of that name
  TEST_ARGS, SUITE_ARGS  more ARGS for test and for run
  UNIT_GO                the go command for test
  NO_COLOR               no colour, even on a terminal
`
}
