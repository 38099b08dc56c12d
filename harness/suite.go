package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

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
	// Learn lets the boot and the suite go on past a violation, so that one run finds them all. Each is still blocked
	// and fails the run. It needs a guard level that reports.
	Learn bool
}

// Run boots an app, runs its suite, proves it again, stops it and cleans up.
// A violation or a crash ends the suite at once.
func Run(ctx context.Context, spec Spec, o SuiteOptions) error {
	if err := cmp.Or(spec.Check(), spec.checkSuite(o.Args)); err != nil {
		return err
	}
	s, err := newStack(ctx, spec)
	if err != nil {
		return err
	}
	s.learning = o.Learn
	suite := &suite{owner: s.main(), options: o, runner: s.main().spec.Runner}
	s.main().server.onFirstStart = suite.standBy
	if err := s.start(ctx); err != nil {
		return err
	}
	return s.main().app.useAndStop(ctx, func(*App) error { return suite.run(ctx) })
}

// checkSuite finds a bad suite before the app is booted for nothing.
func (s Spec) checkSuite(args []string) error {
	_, _, err := expandAsCaller(s.Suite, "", s.suiteVariables(facts{stack: outlineDirectory(flatten(s))}))
	if len(s.Suite)+len(args) == 0 {
		err = errors.New("the app has no suite; give it one, or put a command after --")
	}
	return configErrors(s.Name, keyerr.At(err, "suite"))
}

// A suite is one run of an app's suite.
type suite struct {
	owner   *instance
	options SuiteOptions
	// runner is replaced by standBy.
	runner command.Runner
}

func (s *suite) command(words []string, vars environ.Vars) (command.Cmd, error) {
	cmd, err := callerCommand(s.owner.spec, s.owner.box, "suite", words, vars)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.options.Stdin, s.options.Stdout, s.options.Stderr
	return cmd, err
}

// standBy starts the suite's supervisor while the app is still booting.
func (s *suite) standBy() {
	const afterTheAppsStart = 30 * time.Millisecond // so that the two do not compete for processors
	runner, dismiss := standBy(s.owner.spec.Runner, true, afterTheAppsStart)
	s.runner = runner
	s.owner.cleanups = append(s.owner.cleanups, dismiss)
}

// run returns nil if a violation or a crash ended the suite, because stopping the stack reports that.
func (s *suite) run(outer context.Context) error {
	stack := s.owner.stack
	ctx, release := stack.alarms.watch(outer)
	defer release()
	if stack.mustStop() {
		return nil // the alarm came before the watch
	}
	err := s.owner.progress.step(ctx, "suite", func(*step) error { return s.runCommand(ctx) })
	if errors.Is(err, errAlarm) {
		return nil
	}
	return err
}

func (s *suite) runCommand(ctx context.Context) error {
	a := s.owner
	vars := a.spec.suiteVariables(a.facts(append(a.app.allNeeds(), a.app)))
	disableGoTestCache(vars, a.box.Root.Path)
	cmd, err := s.command(a.spec.Suite, vars)
	if err != nil {
		return err
	}
	cmd.Args = append(cmd.Args, expandScratchVariables(s.options.Args, vars)...)
	logStart := a.logs.app.End()
	result, err := command.Run(ctx, s.runner, cmd)
	if err == nil {
		a.progress.noticeLeftovers("the suite", result, "")
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err = cmp.Or(err, result.Err()); err != nil {
		err = fmt.Errorf("the suite failed: %w", err)
		return &SuiteError{App: a.spec.Name, Err: err, LogTail: a.logs.tail(logStart)}
	}
	return nil
}

// disableGoTestCache is needed because go cannot know that a test depends on a server. It sets two variables, as a
// Makefile may replace one of them.
func disableGoTestCache(vars environ.Vars, root string) {
	// A later -count still wins. Setting GOFLAGS hides the flags that `go env -w` saved, so they are repeated.
	userFlags := cmp.Or(os.Getenv("GOFLAGS"), environ.SavedGoSettings()["GOFLAGS"])
	vars["GOFLAGS"] = strings.TrimSpace("-count=1 " + userFlags)
	// GODEBUG is part of the key of every test result, and of no build's. Programs ignore a setting that is unknown.
	vars["GODEBUG"] = strings.TrimSuffix("scratchrun="+filepath.Base(root)+","+os.Getenv("GODEBUG"), ",")
}

var scratchVariable = lazy.Regexp(`\$(SCRATCH_\w+|\{SCRATCH_\w+\})`)

// expandScratchVariables leaves every other $ alone, because a shell has expanded these words or is going to.
func expandScratchVariables(args []string, vars environ.Vars) (expanded []string) {
	for _, arg := range args {
		expanded = append(expanded, scratchVariable().ReplaceAllStringFunc(arg, func(reference string) string {
			return cmp.Or(vars[strings.Trim(reference, "${}")], reference)
		}))
	}
	return expanded
}
