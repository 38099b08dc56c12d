// Package target runs a verb as a mage target, and gives it the flags and words that end mage's command line.
// It may import harness/command, and verbs, console and interrupt of magefiles/internal.
package target

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"time"
	_ "unsafe" // for go:linkname

	"github.com/magefile/mage/mg"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// parent is read at start-up, because mage may have exited by the time that a target starts.
var parent = os.Getppid()

// line is the command line of this magefile. In any other program it is empty.
var line = new(commandLine)

func init() {
	if len(os.Args) < 2 || !isMagefile() {
		return
	}
	var visible []string
	line, visible = parseCommandLine(os.Args[1:], askMage)
	os.Args = slices.Concat(os.Args[:1], visible)
}

// Do runs the named target of the table in package verbs. Only the generated function of that target may call it.
func Do(ctx context.Context, name, operand string) error {
	t, _ := find(name)
	c := verbs.Process()
	if filepath.Dir(os.Args[0]) == filepath.Clean(mg.CacheDir()) {
		c.Launcher = parent
	}
	direct := calledByMage()
	takesTail := direct && line.take(t, operand)
	if direct && isFlag(operand) { // mage has taken the start of the tail for the operand.
		if !takesTail || t.NeedsOperand() {
			return c.Fail("mage", verbs.Usage("%s needs a name before %s", name, operand))
		}
		operand = ""
	}
	var tail []string
	if takesTail {
		tail = line.tail
	} else if line.shouldWarn() {
		console.New(c.Stderr).Printf("the words after -- go only to the last target named; " +
			"TEST_ARGS and SUITE_ARGS reach its dependencies")
	}
	if t.Verb.Interactive && len(tail) > 1 {
		// Ctrl-C belongs to the command, but mage would cancel the context and exit a few seconds later.
		awaitMage()
		signal.Reset(os.Interrupt)
	}
	err := c.RunTarget(ctx, t, operand, tail)
	if err == nil && takesTail && !line.hidden {
		os.Exit(0) // This was the only target, and mage would now fail on the --.
	}
	if errors.As(err, new(*interrupt.Error)) {
		// We caught a signal that would have ended the whole process. Other targets may still be running, and
		// mage may block on a full stderr. They get the time that mage itself allows after INT.
		time.AfterFunc(5*time.Second, func() { os.Exit(mg.ExitStatus(err)) })
	}
	return err
}

// awaitMage returns once mage has asked for the signal INT. mage does that just after it starts a target's goroutine,
// and the only sign of it is that the main goroutine then waits in a select.
func awaitMage() {
	isWaiting := regexp.MustCompile(`\ngoroutine 1 [^\[\n]*\[select`).Match
	stacks := make([]byte, 64<<10)
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if isWaiting(stacks[:runtime.Stack(stacks, true)]) {
			return
		}
	}
}

// askMage returns what this magefile prints for a flag that runs no target. After a failure it returns nothing, so
// the tail stays and mage reports it.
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

// calledByMage reports whether the target that called Do was named on the command line, and is not a dependency.
func calledByMage() bool {
	_, file, _, _ := runtime.Caller(3)
	return isGeneratedByMage(file)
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
