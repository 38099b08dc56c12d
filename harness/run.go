package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

// SuiteOptions says how [Run] starts the suite.
type SuiteOptions struct {
	// Args are appended to Spec.Suite, or are the command if that is empty.
	// Only the $SCRATCH_ variables that the suite gets expand in them.
	Args []string
	// Stdin, Stdout and Stderr are handed over as they are. Default: the null device.
	Stdin, Stdout, Stderr *os.File
}

// Run boots an app, runs its suite, proves it again, stops it and cleans up.
// A violation or a death ends the suite at once.
func Run(ctx context.Context, spec Spec, o SuiteOptions) error {
	if err := cmp.Or(spec.Check(), spec.checkSuite(o.Args)); err != nil {
		return err
	}
	var runner command.Runner
	app, err := start(ctx, spec, func(a *instance) {
		cmd, _ := a.unguarded("suite", nil, nil) // runSuite reports a fault
		cmd.Stdin, cmd.Stdout, cmd.Stderr = o.Stdin, o.Stdout, o.Stderr
		runner = a.standBy(cmd)
	})
	if err != nil {
		return err
	}
	return app.scope(ctx, func(*App) error { return app.local.runSuite(ctx, runner, o) })
}

// checkSuite finds before the boot what would otherwise waste it.
func (s Spec) checkSuite(args []string) error {
	_, _, err := asCaller(s.Suite, "", s.suiteVariables(facts{}))
	if len(s.Suite)+len(args) == 0 {
		err = errors.New("the app has no suite; give it one, or put a command after --")
	}
	return configErrors(s.Name, keyerr.At(err, "suite"))
}

func (a *instance) runSuite(outer context.Context, runner command.Runner, o SuiteOptions) error {
	ctx, release := a.group.alarms.watch(outer)
	defer release()
	if a.group.err() != nil {
		return nil // it came before the watch; stop reports it
	}
	err := a.step(ctx, "suite", func(*step) error {
		own := a.spec.suiteVariables(a.facts())
		// go cannot know that a test depends on a server. Any -count turns its cache off, and the last one wins.
		// The variable hides what `go env -w` saved.
		own["GOFLAGS"] = strings.TrimSpace("-count=1 " + cmp.Or(os.Getenv("GOFLAGS"), environ.SavedGoSettings()["GOFLAGS"]))
		cmd, err := a.unguarded("suite", a.spec.Suite, own)
		if err != nil {
			return err
		}
		cmd.Args = append(cmd.Args, expandOwn(o.Args, own)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = o.Stdin, o.Stdout, o.Stderr
		logged := a.log.End()
		result, err := command.Run(ctx, runner, cmd)
		if len(result.Leftovers) > 0 && err == nil {
			a.emit(Event{Kind: Notice, Text: "ended what the suite left running: " + strings.Join(result.Leftovers, "; ")})
		}
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err = cmp.Or(err, result.Err()); err != nil {
			return &SuiteError{App: a.spec.Name, Err: fmt.Errorf("the suite failed: %w", err), LogTail: a.tail(logged)}
		}
		return nil
	})
	if errors.Is(err, errAlarm) {
		return nil // stop reports the cause
	}
	return err
}

var scratchVariable = lazy.Regexp(`\$(SCRATCH_\w+|\{SCRATCH_\w+\})`)

// expandOwn leaves every other dollar alone: a shell has been over these words, or will be.
func expandOwn(args []string, own environ.Vars) (expanded []string) {
	for _, arg := range args {
		expanded = append(expanded, scratchVariable().ReplaceAllStringFunc(arg, func(reference string) string {
			return cmp.Or(own[strings.Trim(reference, "${}")], reference)
		}))
	}
	return expanded
}
