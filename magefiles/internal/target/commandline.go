package target

import (
	"context"
	"os"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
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

// wordTakers lists the targets that take words after --, each with the number of its own arguments.
var wordTakers = map[string]int{"safe": 0, "backup": 0, "sweep": 0, "run": 1, "suite": 1, "exec": 1}

// appTakers lists the other targets whose one argument is an app.
var appTakers = []string{"up", "down", "restart", "reset", "status", "logs", "env", "shell"}

// commandLine holds the arguments of a magefile, and decides which call of a target gets the words after --.
type commandLine struct {
	// targets holds the targets and their arguments, and words what follows the separator.
	targets, words []string
	// separator is the index of -- in the arguments, or -1.
	separator int
	// hidden is set if mage was kept from seeing the separator and the words.
	hidden bool

	mu     sync.Mutex
	calls  int // of the last target named
	warned bool
}

func parseCommandLine(args []string) *commandLine {
	l := &commandLine{separator: slices.Index(args, "--")}
	if l.separator < 0 {
		return l
	}
	l.targets, l.words = slices.Clone(args[:l.separator]), slices.Clone(args[l.separator+1:])
	// A compiled magefile has flags of its own. Only -t takes a value.
	for len(l.targets) > 0 && strings.HasPrefix(l.targets[0], "-") {
		flag := l.targets[0]
		l.targets = l.targets[1:]
		if strings.TrimLeft(flag, "-") == "t" && len(l.targets) > 0 {
			l.targets = l.targets[1:]
		}
	}
	return l
}

// lastTaker returns the index of the last target if it has the name of one that takes words, else -1.
// The user may have a target of the same name.
func (l *commandLine) lastTaker() int {
	for _, count := range []int{1, 0} {
		i := len(l.targets) - 1 - count
		if want, ok := wordTakers[l.name(i)]; ok && want == count {
			return i
		}
	}
	return -1
}

// take reports whether a call gets the words. It is called once for each target that mage itself runs, in their order.
func (l *commandLine) take(name string, args []string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.targets) - 1 - len(args)
	switch {
	case last == 0:
		return true // The only target, perhaps under an alias.
	case !l.hidden:
		return false
	case last < 0:
		return true // The default target.
	}
	matches := func(i int) bool {
		// In "scratch:run backup", the second word is an app.
		before := l.name(i - 1)
		if !strings.Contains(l.targets[i], ":") && (wordTakers[before] > 0 || l.takesApp(i-1)) {
			return false
		}
		return l.name(i) == name && slices.Equal(l.targets[i+1:i+1+len(args)], args)
	}
	if !matches(last) {
		return false
	}
	earlier := 0
	for i := range last {
		if matches(i) && strings.EqualFold(l.targets[i], l.targets[last]) {
			earlier++
		}
	}
	l.calls++
	return l.calls > earlier
}

// takesApp reports whether word i is one of the appTakers. A user's own target may well be called reset or down, and
// take no argument, so those count only under the usual alias.
func (l *commandLine) takesApp(i int) bool {
	name := l.name(i)
	return name == "up" || slices.Contains(appTakers, name) && strings.EqualFold(l.targets[i], "scratch:"+name)
}

// name returns word i in lower case, without the alias of its import.
func (l *commandLine) name(i int) string {
	if i < 0 {
		return ""
	}
	return strings.ToLower(l.targets[i][strings.LastIndexByte(l.targets[i], ':')+1:])
}

// shouldWarn reports, only once, that there are words which none of our targets will take.
func (l *commandLine) shouldWarn() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.warned || len(l.words) == 0 || l.hidden {
		return false
	}
	l.warned = true
	return true
}
