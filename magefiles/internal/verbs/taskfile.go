package verbs

import (
	"fmt"
	"strings"
)

const taskfileHeader = `# scratchkit's verbs as tasks. This file is generated. In your Taskfile:
#
#   includes:
#     scratchkit: {taskfile: Taskfile.scratch.yml, flatten: true}
#
# They run ` + "`scratch`" + ` from PATH, or the command in the variable SCRATCH_CMD.
# Flags go in the variable SCRATCH_FLAGS: task test:safe SCRATCH_FLAGS='--policy strict' -- -run X
# A task that takes no ARGS also takes its flags after --: task scratch:up:web -- -d
# Use ` + "`task -x`" + ` to get its exit code.
version: '3'

silent: true

tasks:`

// taskfile returns the text of magefiles/Taskfile.yml, which init also writes. A target with an operand has two
// tasks: one takes the operand from a variable, and one from the end of its name.
func taskfile() string {
	text := taskfileHeader
	for _, t := range Targets() {
		name, summary, variable := t.FullName(), capitalize(t.Summary), strings.Trim(t.Operand, "[]")
		switch {
		case t.Operand == "":
			text += t.task(name, summary, "", t.Fixed)
			continue
		case t.NeedsOperand():
			text += t.task(name, summary, variable, "{{shellQuote ."+variable+"}}")
		default:
			text += t.task(name, summary, "", "{{if ."+variable+"}}{{shellQuote ."+variable+"}}{{end}}")
		}
		summary = fmt.Sprintf("%s for the %s that the name ends in", name, strings.ToLower(variable))
		text += t.task(name+":*", summary, "", "{{shellQuote (index .MATCH 0)}}")
	}
	return text
}

// task returns one entry of the Taskfile. required names a variable that must be set, and may be empty.
func (t Target) task(name, summary, required, operand string) string {
	text := fmt.Sprintf("\n  %s:\n    desc: %q\n", name, summary)
	if required != "" {
		text += "    requires: {vars: [" + required + "]}\n"
	}
	if t.Verb.Interactive {
		text += "    interactive: true\n"
	}
	var flags, words string
	if len(t.Verb.Flags) > 0 {
		flags, words = "{{.SCRATCH_FLAGS}}", "{{.CLI_ARGS}}"
	}
	if t.Verb.Words != "" {
		words = "-- {{.CLI_ARGS}}"
	}
	command := joinWords(`{{.SCRATCH_CMD | default "scratch"}}`, t.Verb.Name, operand, flags, words)
	return text + "    cmd: '" + command + "'\n"
}
