package verbs

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/starter"
)

// Help explains the named verb or, with no name, the command.
func (c Caller) Help(_ context.Context, name string) error {
	_, err := c.Stdout.WriteString(help(name))
	return c.Fail("help", err)
}

// Version shows the version of the toolkit.
func (c Caller) Version(ctx context.Context) error {
	return c.runPlain(ctx, "version", func(_ context.Context, out *console.Console) error {
		out.Printf("scratch %s %s %s/%s", starter.Running().Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return nil
	})
}

func help(name string) string {
	if v, err := findVerb(name); err == nil {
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
  SCRATCH_BASE           the directory that holds the roots
  SCRATCH_ARTIFACTS      a directory for each app's log and artifacts
  SCRATCH_KEEP           1 or failed: keep the root
  SCRATCH_GUARD          kernel, hook, landlock or env: what the level auto means
  SCRATCH_POLICY         standard or strict, for tests whose scratch.yaml names no policy
  SCRATCH_CONTROL        the stack that restart, reset, status and their kin use
  SCRATCH_REPORT         a file that gets one line of JSON for each run
  DEV_PORT_<NAME>        the port of that name
  TEST_ARGS, SUITE_ARGS  more ARGS for test and for run
  UNIT_GO                the go command for test
  NO_COLOR               no colour, even on a terminal

Variables in place of flags:
` + flagVariables()
}

func overview() string {
	var b strings.Builder
	for _, v := range table() {
		fmt.Fprintf(&b, "  %-13s %s\n", v.Name+" "+v.Operand, v.Summary)
	}
	return b.String()
}

// flagVariables lists each flag that has an environment variable, with the verbs that take the flag.
func flagVariables() string {
	var flags []Flag
	takers := map[Flag][]string{}
	for _, v := range table() {
		for _, f := range v.Flags {
			if f.Variable != "" && !slices.Contains(flags, f) {
				flags = append(flags, f)
			}
			takers[f] = append(takers[f], v.Name)
		}
	}
	var b strings.Builder
	for _, f := range flags {
		fmt.Fprintf(&b, "  %-25s %s (%s)\n", f.Variable+"="+cmp.Or(f.Value, "1"), f.usage(),
			strings.Join(takers[f], ", "))
	}
	return b.String()
}

func (v Verb) help() string {
	text := fmt.Sprintf("usage: %s\n\n%s.\n\n%s%s", v.usage(), capitalize(v.Summary), v.flagHelp(), v.Details)
	return strings.TrimSpace(text) + "\n"
}

func (v Verb) flagHelp() string {
	width := 0
	for _, f := range v.Flags {
		width = max(width, len(f.usage()))
	}
	var b strings.Builder
	for _, f := range v.Flags {
		fmt.Fprintf(&b, "%-*s  %s", width, f.usage(), f.Help)
		if f.Short != "" {
			fmt.Fprintf(&b, " (%s for short)", f.Short)
		}
		if f.Variable != "" {
			fmt.Fprintf(&b, " (or set %s)", f.Variable)
		}
		b.WriteString("\n")
	}
	return b.String()
}

func (v Verb) usage() string { return v.usageAfter("scratch", v.Name, v.Operand) }

func (t Target) usage() string { return t.Verb.usageAfter("mage", t.FullName(), t.Operand) }

// usageAfter returns a usage line that has the verb's flags and words after the given start.
func (v Verb) usageAfter(start ...string) string {
	for _, f := range v.Flags {
		start = append(start, "["+cmp.Or(f.Short, f.usage())+"]")
	}
	return joinWords(append(start, v.Words)...)
}

func (f Flag) usage() string { return joinWords(f.Name, f.Value) }

// joinWords puts a space between the words that are not empty.
func joinWords(words ...string) string {
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
