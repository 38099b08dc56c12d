// Package target fits the verbs to mage.
package target

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/magefile/mage/mg"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

var (
	line commandLine
	// parent is noted at once: mage may be gone by the time that a target starts.
	parent int
)

// mage refuses --, so it is cut off before mage's main reads the arguments.
func init() {
	parent = os.Getppid()
	// A test binary that imports a target has its own use for --.
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		os.Args = os.Args[:1+line.cut(os.Args[1:])]
	}
}

// Do runs a verb for the target that calls it, which has the given name and
// arguments. The verb gets the words after -- if they are meant for this call.
func Do(verb func(c verbs.Caller, words []string) error, name string, args ...string) error {
	c := verbs.Process()
	if filepath.Dir(os.Args[0]) == filepath.Clean(mg.CacheDir()) {
		c.Launcher = parent
	}
	var words []string
	if calledByMage() {
		words = line.take(name, args)
	}
	if words == nil && line.stray() {
		console.New(c.Stderr).Printf("the words after -- go only to the last target named; TEST_ARGS and SUITE_ARGS reach its dependencies")
	}
	err := verb(c, words)
	if cause, ok := errors.AsType[*interrupt.Error](err); ok && cause.Signal != syscall.SIGINT {
		// The signal would have ended the other targets of a graph too. They get as long as mage allows after INT.
		time.AfterFunc(5*time.Second, func() { os.Exit(mg.ExitStatus(err)) })
	}
	return err
}

// Bare makes a verb refuse words after --.
func Bare(verb func(c verbs.Caller) error) func(verbs.Caller, []string) error {
	return func(c verbs.Caller, words []string) error {
		if len(words) > 0 {
			return c.Fail("mage", verbs.Usage("this target takes no words after --, but got %q", words))
		}
		return verb(c)
	}
}

// calledByMage tells a target on the command line from a dependency, by the
// caller of the target that called Do.
func calledByMage() bool {
	pcs := make([]uintptr, 1)
	frame, _ := runtime.CallersFrames(pcs[:runtime.Callers(4, pcs)]).Next()
	return strings.HasPrefix(frame.Function, "main.main.")
}
