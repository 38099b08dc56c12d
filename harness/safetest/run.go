// Package safetest runs unit tests in a built environment under the guard, and names the test behind each violation.
//
// It guards trusted tests against accidents, and is not a sandbox for hostile code. For Go tests, the go command runs
// unguarded and starts each test binary through a wrapper, which is a copy of the running binary. Any other test runner
// is guarded together with its tests.
//
// It may import harness and every package that harness may import.
package safetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/pool"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/overlay"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/preload"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/gotest"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
)

// Run runs the tests and leaves nothing behind. Its error joins a
// [harness.IsolationError] for violations, a [harness.ConfigError] for a bad
// spec or for Go packages with no test to run, a [harness.AppError] for a missing module or toolchain, and a
// [harness.SuiteError] for failed tests.
func Run(ctx context.Context, spec Spec) error {
	if err := spec.Check(); err != nil {
		return err
	}
	r, err := newRun(spec)
	if err != nil {
		return err
	}
	var dismiss func()
	r.runner, dismiss = sandbox.StandBy(r.box.Runner, false, 0)
	defer dismiss()
	if err = r.run(ctx); !r.began.IsZero() {
		r.progress.Emit(event.Event{Kind: event.StepEnded, Step: "test", Took: time.Since(r.began), Err: err})
	}
	return err
}

// Diagnose reports the guard level, variables, modules and leases that [Run] would not find on this machine.
// It runs no test, and assumes that [Spec.Check] has passed.
func Diagnose(ctx context.Context, spec Spec) error {
	spec.Progress, spec.Keep = nil, harness.KeepNever
	r, err := newRun(spec)
	if err != nil {
		return err
	}
	if _, err := r.box.Level(ctx); err != nil {
		return event.ConfigErrors(spec.Name, keyerr.At(err, "guard"))
	}
	expanded := fmt.Sprint(spec.Env, spec.EnvDefaults, spec.Run, spec.Sources, spec.Allow, spec.Ignore, spec.Programs)
	if !strings.Contains(expanded, "$") && len(spec.Modules)+len(spec.Lease) == 0 {
		return nil
	}
	// The test runner and the toolchains also set environment variables, so only a real sandbox knows them all.
	r.dryRun = true
	var found keyerr.List
	keyerr.Each(r.run(ctx), func(_ []string, err error) {
		config, isConfig := errors.AsType[*event.ConfigError](err)
		hasKey := isConfig && len(config.Key) > 0 && (config.Key[0] == "modules" || config.Key[0] == "lease")
		if hasKey || errors.As(err, new(*expand.UnknownError)) {
			found.Add(err)
		}
	})
	return found.Err()
}

// HasGoTests reports whether the directory repo holds a test file of a Go module, outside those that go skips.
func HasGoTests(repo string) bool { return gotest.HasTests(repo) }

// A run is one call of Run or Diagnose.
type run struct {
	spec     Spec
	box      sandbox.Spec
	progress event.Reporter
	// runner starts the first command. With dryRun, everything is prepared and no command starts.
	runner command.Runner
	dryRun bool
	// needs is the plan of the spec's Needs, or nil.
	needs *plan.App
	// began is set when the tests start.
	began time.Time
}

func newRun(s Spec) (*run, error) {
	keep, keepErr := root.Keep(s.Keep).OrVariable()
	repo, repoErr := fspath.WorkDir(s.Repo)
	implied := guard.Standard
	if len(s.Lease)+len(s.Programs) > 0 {
		implied = guard.Strict
	}
	name := cmp.Or(string(s.Policy), os.Getenv("SCRATCH_POLICY"), string(implied))
	strictness, policyErr := guard.ParseStrictness(name)
	if policyErr != nil {
		policyErr = fmt.Errorf("SCRATCH_POLICY: %w", policyErr) // Check has passed the field
	}
	if report := s.Progress; report != nil && len(s.Needs) > 0 {
		var mu sync.Mutex // the stack has a reporter of its own
		s.Progress = func(e harness.Event) {
			mu.Lock()
			defer mu.Unlock()
			report(e)
		}
	}
	r := &run{spec: s, box: s.sandboxSpec(), progress: event.NewReporter(s.Name, s.Progress)}
	r.box.Repo, r.box.Keep, r.box.Strictness, r.box.Progress = repo, keep, strictness, r.progress
	needs, needsErr := s.compileNeeds(s.Progress)
	if r.needs = needs; needsErr == nil && needs != nil {
		r.box.Pass = plan.Access{Pass: s.Pass}.PassWithout(pool.Outline(needs).Lookup)
		r.box.EnvDefaults = withoutOverrides(s.EnvDefaults, needs)
	}
	return r, errors.Join(event.ConfigErrors(s.Name, errors.Join(keepErr, repoErr, policyErr)), needsErr)
}

// sandboxSpec returns the settings that do not depend on the caller.
func (s Spec) sandboxSpec() sandbox.Spec {
	box := sandbox.Spec{
		Name: "test", App: s.Name, Test: true, Base: root.Base(s.Base), Keep: root.Keep(s.Keep), Learn: s.Learn,
		Env: s.Env, Pass: s.Pass, Toolchains: s.Toolchains, Allow: s.Allow, Ignore: s.Ignore, Sources: s.Sources,
		EnvDefaults: s.EnvDefaults, Programs: s.Programs, Guard: s.Guard, Fallback: s.Fallback, Runner: s.Runner,
		Hooked: overlay.Supports(runtime.GOOS, runtime.GOARCH),
	}
	if s.Runner == nil {
		box.Runner = command.Supervised
	}
	if len(s.Run) > 0 {
		box.Hooked = preload.Knows(s.Run[0])
	}
	return box
}

func (r *run) run(ctx context.Context) error {
	if len(r.spec.Run) > 0 {
		return r.runOther(ctx)
	}
	return sandbox.With(ctx, r.box, func(box *sandbox.Sandbox) (bool, error) { return false, r.runGo(ctx, box) })
}

func (r *run) begin() {
	r.began = time.Now()
	r.progress.Emit(event.Event{Kind: event.StepBegan, Step: "test"})
}

// failure returns the error for a test runner that failed or was cancelled, and nil for one that passed.
func (r *run) failure(ctx context.Context, result command.Result, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil && result.Err() != nil:
		return &event.SuiteError{App: r.spec.Name, Err: fmt.Errorf("the tests failed: %w", result.Err())}
	}
	return r.progress.Classify(ctx, "test", err)
}

// noticeLeftovers tells the user about the processes that a package or a suite left running.
func (r *run) noticeLeftovers(who string, processes []string) {
	for _, process := range processes {
		r.progress.Notice(fmt.Sprintf("%s left a process running, which was ended: %s", who, process))
	}
}

// runOther runs a runner that is not go test. The runner and all its tests are guarded together, in one cell.
func (r *run) runOther(ctx context.Context) error {
	leased, err := r.leasedTests()
	if err != nil {
		return event.ConfigErrors(r.spec.Name, err)
	}
	const who = "the suite"
	job := sandbox.Job{
		Spec: r.box, Who: who, Words: r.spec.Run, Args: r.spec.Args, Leased: leased,
		Start: func(ctx context.Context, cmd command.Cmd) (command.Result, error) {
			if r.dryRun {
				return command.Result{}, nil
			}
			r.begin()
			cmd.Stdout, cmd.Stderr = r.spec.Stdout, r.spec.Stderr
			result, err := command.Run(ctx, r.runner, cmd)
			r.noticeLeftovers(who, result.Leftovers)
			return result, r.failure(ctx, result, err)
		},
	}
	if r.needs != nil && !r.dryRun {
		return r.runWithStack(ctx, job)
	}
	job.Add.Vars = r.placeholders()
	_, err = sandbox.Run(ctx, job)
	return err
}

// leasedTests returns the spec's Lease, written as runners name their tests.
func (r *run) leasedTests() (leased []string, _ error) {
	var errs keyerr.List
	for i, entry := range r.spec.Lease {
		file, test, single := strings.Cut(entry, "::")
		file = path.Clean(strings.TrimSuffix(filepath.ToSlash(file), "..."))
		errs.Add(findTest(fspath.Abs(r.box.Repo, file), test), "lease", strconv.Itoa(i))
		if single {
			file += "::" + test
		}
		leased = append(leased, file)
	}
	return leased, errs.Err()
}

// findTest checks that a file, and in it a pytest function or class, exists.
func findTest(file, test string) error {
	if _, err := os.Stat(file); err != nil || test == "" {
		return err
	}
	if filepath.Ext(file) != ".py" {
		return errors.New("only pytest says which test is running; lease the whole file")
	}
	source, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	test, _, _ = strings.Cut(test, "[")
	has := func(pattern string) bool { return regexp.MustCompile("(?m)" + pattern).Match(source) }
	for name := range strings.SplitSeq(test, "::") {
		word := regexp.QuoteMeta(name)
		defined, assigned := `\b(def|class)\s+`+word+`\s*[(:\[]`, `^\s*`+word+`\s*=`
		imported := `\bimport\s+(\*|(\([^)]*|.*)\b` + word + `\b)`
		switch {
		case !has(defined) && !has(assigned) && !has(imported):
			return fmt.Errorf("%s has no test %s", file, name)
		case !has(`\bclass\s+` + word + `\s*:`), has(`\bsetattr\(|^\s*@(ddt|parameterized)`):
			return nil // its methods may be inherited or generated
		}
	}
	return nil
}
