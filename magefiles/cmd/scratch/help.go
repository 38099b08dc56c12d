package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

func (v verb) usage() string {
	usage := strings.TrimSpace("scratch " + v.name + " " + v.operand)
	for _, flag := range v.flags {
		usage += " [" + cmp.Or(flag.Short, flagUsage(flag)) + "]"
	}
	if v.takesWords {
		usage += " " + cmp.Or(v.wordsUsage, "[-- ARGS]")
	}
	return usage
}

func flagUsage(f verbs.Flag) string { return strings.TrimSpace(f.Name + " " + f.Value) }

func (v verb) help() string {
	var b strings.Builder
	fmt.Fprintf(&b, "usage: %s\n\n%s%s.\n\n", v.usage(), strings.ToUpper(v.summary[:1]), v.summary[1:])
	width := 0
	for _, flag := range v.flags {
		width = max(width, len(flagUsage(flag)))
	}
	for _, flag := range v.flags {
		fmt.Fprintf(&b, "%-*s  %s", width, flagUsage(flag), flag.Help)
		if flag.Short != "" {
			fmt.Fprintf(&b, " (%s for short)", flag.Short)
		}
		if flag.Variable != "" {
			fmt.Fprintf(&b, " (or set %s)", flag.Variable)
		}
		b.WriteString("\n")
	}
	return strings.TrimSpace(b.String()+v.details) + "\n"
}

func showHelp(_ context.Context, c verbs.Caller, r request) error {
	_, err := c.Stdout.WriteString(help(r.name))
	return c.Fail("help", err)
}

func overview() string {
	var b strings.Builder
	for _, v := range allVerbs() {
		fmt.Fprintf(&b, "  %-13s %s\n", v.name+" "+v.operand, v.summary)
	}
	return b.String()
}

func help(name string) string {
	if v, err := find(name); err == nil {
		return v.help()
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
  SCRATCH_ARTIFACTS      a folder for each app's log and artifacts
  SCRATCH_KEEP           1 or failed: keep the root
  SCRATCH_GUARD          kernel, hook, landlock or env: what the level auto means
  SCRATCH_POLICY         standard or strict, for tests whose scratch.yaml names no policy
  SCRATCH_LEARN          1 for --learn, write for --learn --write
  SCRATCH_ALLOW_WRITE    paths for test --allow-write, separated as in PATH
  SCRATCH_QUIET          1 for --quiet
  SCRATCH_DETACH         1 for up -d
  SCRATCH_IDLE           a duration for up --idle
  SCRATCH_REUSE          1 for run --reuse
  SCRATCH_REBUILD        1 for restart --build
  SCRATCH_FOLLOW         1 for logs -f
  SCRATCH_CONTROL        the stack that restart, reset, status and their kin use
  SCRATCH_CHECK          1 for doctor --check
  SCRATCH_REPORT         a file that gets one line of JSON for each run
  DEV_PORT_<NAME>        the port of that name
  TEST_ARGS, SUITE_ARGS  more ARGS for test and for run
  UNIT_GO                the go command for test
  NO_COLOR               no colour, even on a terminal
`
}
