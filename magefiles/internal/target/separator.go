package target

import (
	"context"
	"os"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	_ "unsafe" // for go:linkname

	"github.com/scratchkit/scratchkit/harness/command"
)

// mage takes -- for an unknown target and fails when it gets there. Our targets avoid that in two ways, and neither
// touches the arguments of a user's own target or program:
//
//   - If ours is the only target named, under any alias, it ends the process when it has passed. See [Do].
//   - Otherwise a call cannot tell whether it is the last one, and ending the process could skip a target. So the
//     words are removed from os.Args before mage starts, once mage's help has shown that the last target is ours.

// signature is in the doc comment of each target in wordTakers.
const signature = "This target comes from scratchkit."

var line = parseCommandLine(nil)

func init() {
	if len(os.Args) < 2 || !isMagefile() {
		return
	}
	line = parseCommandLine(os.Args[1:])
	if line.separator >= 0 && needsHiding(line) {
		line.hidden = true
		os.Args = os.Args[:1+line.separator]
	}
}

var defaultTarget = regexp.MustCompile(`(?m)^  (\S+)\*`)

func needsHiding(l *commandLine) bool {
	var name string
	if len(l.targets) == 0 {
		if match := defaultTarget.FindStringSubmatch(askMage("-l")); match != nil {
			name = match[1]
		}
	} else if i := l.lastTaker(); i > 0 {
		name = l.targets[i]
	}
	return name != "" && strings.Contains(askMage("-h", name), signature)
}

// askMage returns what this magefile prints for a flag that runs no target. After a failure it returns nothing, so
// the words stay and mage reports them.
func askMage(args ...string) string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	out, err := command.Output(context.Background(), nil, command.Cmd{
		Args: append([]string{self}, args...),
		Env:  append(os.Environ(), "MAGEFILE_ENABLE_COLOR=0"),
	})
	if err != nil {
		return ""
	}
	return string(out)
}

// programMain is only looked at, never called. During init, main is not on the stack yet.
//
//go:linkname programMain main.main
func programMain()

// isMagefile reports whether mage wrote this program's main function.
func isMagefile() bool {
	f := runtime.FuncForPC(reflect.ValueOf(programMain).Pointer())
	file, _ := f.FileLine(f.Entry())
	return isGeneratedByMage(file)
}

func isGeneratedByMage(file string) bool { return path.Base(file) == "mage_output_file.go" }
