// Package target runs a verb as a mage target, and gives it the words after -- on mage's command line.
package target

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/magefile/mage/mg"

	"github.com/scratchkit/scratchkit/magefiles/internal/console"
	"github.com/scratchkit/scratchkit/magefiles/internal/interrupt"
	"github.com/scratchkit/scratchkit/magefiles/internal/verbs"
)

// parent is read at start-up, because mage may have exited by the time that a target starts.
var parent = os.Getppid()

// Do runs a verb for the target that calls it, which has the given name and
// arguments. The verb gets the words after -- if they are meant for this call.
func Do(verb func(c verbs.Caller, words []string) error, name string, args ...string) error {
	c := verbs.Process()
	if filepath.Dir(os.Args[0]) == filepath.Clean(mg.CacheDir()) {
		c.Launcher = parent
	}
	direct := calledByMage()
	if direct && slices.Contains(args, "--") {
		return c.Fail("mage", verbs.Usage("%s needs a name before --", name))
	}
	var words []string
	takesWords := direct && line.take(name, args)
	if takesWords {
		words = line.words
	} else if line.shouldWarn() {
		console.New(c.Stderr).Printf("the words after -- go only to the last target named; " +
			"TEST_ARGS and SUITE_ARGS reach its dependencies")
	}
	err := verb(c, words)
	if err == nil && takesWords && !line.hidden {
		os.Exit(0) // This was the only target, and mage would now fail on the --.
	}
	if errors.As(err, new(*interrupt.Error)) {
		// We caught a signal that would have ended the whole process. Other targets may still be running, and
		// mage may block on a full stderr. They get the time that mage itself allows after INT.
		time.AfterFunc(5*time.Second, func() { os.Exit(mg.ExitStatus(err)) })
	}
	return err
}

// NoWords makes a verb refuse words after --.
func NoWords(verb func(c verbs.Caller) error) func(verbs.Caller, []string) error {
	return func(c verbs.Caller, words []string) error {
		if len(words) > 0 {
			return c.Fail("mage", verbs.Usage("this target takes no words after --, but got %q", words))
		}
		return verb(c)
	}
}

// calledByMage reports whether the target that called Do was named on the command line, and is not a dependency.
func calledByMage() bool {
	_, file, _, _ := runtime.Caller(3)
	return isGeneratedByMage(file)
}
