package safetest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/mask"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// A report turns what the tests did into notices and an error.
type report struct {
	spec       Spec
	box        *sandbox.Sandbox
	noted      []guard.Violation
	left       sandbox.Left
	violations []guard.Violation
	omitted    int
	// These say what a pass does not cover.
	ignored                  int
	looks                    []guard.Written
	notPassed, modulesNotRun []string
	// badSettings are errors in the spec that only running the tests could show.
	badSettings []error
}

// addViolations takes violations that have their advice, and the number of blocked calls that are not listed.
func (r *report) addViolations(violations []guard.Violation, omitted int) {
	r.violations = append(r.violations, violations...)
	r.omitted += omitted
}

// addLists takes what a learning run has noted, and the files that tests left behind.
func (r *report) addLists(noted []guard.Violation, left sandbox.Left) {
	r.noted = append(r.noted, noted...)
	for _, w := range left.Home {
		w.File = r.box.Relative(w.File)
		r.left.Home = append(r.left.Home, w)
	}
	for _, w := range left.Checkout {
		if _, err := os.Lstat(w.Path); err == nil { // a later package may have removed it
			r.left.Checkout = append(r.left.Checkout, w)
		}
	}
}

// addRefused takes what the guard refused without a violation.
func (r *report) addRefused(ignored int, looks []guard.Written) {
	r.ignored += ignored
	for _, look := range looks {
		look.File = r.box.Relative(look.File)
		r.looks = append(r.looks, look)
	}
}

// addUnset takes the environment variables that tests asked for and lacked, and keeps those that the caller has set.
func (r *report) addUnset(names []string) {
	for _, name := range names {
		// The toolkit's own variables are meant for this run, and not for a run that a test starts.
		if os.Getenv(name) != "" && !strings.HasPrefix(name, "SCRATCH_") && !slices.Contains(r.notPassed, name) {
			r.notPassed = append(r.notPassed, name)
		}
	}
}

func (r *report) emitLists() {
	if r.ignored > 0 {
		r.spec.emit(harness.Event{Kind: harness.Ignored, Count: r.ignored})
	}
	if len(r.looks) > 0 {
		r.spec.emit(harness.Event{Kind: harness.LookedInHome, Files: r.looks})
	}
	if len(r.notPassed) > 0 {
		r.spec.emit(harness.Event{Kind: harness.NotPassed, Names: slices.Sorted(slices.Values(r.notPassed))})
	}
	if len(r.modulesNotRun) > 0 {
		r.spec.emit(harness.Event{Kind: harness.ModulesNotRun, Names: r.modulesNotRun})
	}
	if len(r.left.Home) > 0 {
		r.spec.emit(harness.Event{Kind: harness.WroteHome, Files: r.left.Home})
	}
	for i, w := range r.left.Checkout {
		r.left.Checkout[i].Path, r.left.Checkout[i].File = r.box.Relative(w.Path), r.box.Relative(w.File)
	}
	if len(r.left.Checkout) > 0 {
		r.spec.emit(harness.Event{Kind: harness.WroteCheckout, Files: r.left.Checkout})
	}
	if r.spec.Learn {
		r.spec.emit(harness.Event{Kind: harness.Learned, Violations: r.noted})
	}
}

// addNotices tells the user of the processes that a package or suite left, and the variables that its programs lacked.
func (r *report) addNotices(who string, leftovers, withheld []string) {
	for _, process := range leftovers {
		r.spec.notice(fmt.Sprintf("%s left a process running, which was ended: %s", who, process))
	}
	const rule = "a program sees a test's variable only if its rule lists it in pass"
	for _, line := range withheld {
		r.spec.notice(fmt.Sprintf("in %s, %s; %s", who, line, rule))
	}
}

// addIgnored names what `ignore` blocked in a package or suite that failed without a violation.
func (r *report) addIgnored(who string, ignored []guard.Violation) {
	var lines []string
	for _, v := range ignored {
		v.Target = r.box.Relative(v.Target)
		if !slices.Contains(lines, v.What()) {
			lines = append(lines, v.What())
		}
	}
	if len(lines) > 0 {
		r.spec.hint(who + " failed without a violation. What is under ignore stays refused, which may be the cause:\n" +
			strings.Join(lines, "\n"))
	}
}

func (r *report) err() error {
	badSettings := r.spec.configErrors(errors.Join(r.badSettings...))
	if len(r.violations)+r.omitted == 0 {
		return badSettings
	}
	slices.SortStableFunc(r.violations, func(a, b guard.Violation) int {
		return cmp.Compare(a.Class, b.Class) // "harmful" comes first
	})
	isolation := &harness.IsolationError{App: r.spec.Name, Violations: r.violations, Omitted: r.omitted}
	return errors.Join(isolation, badSettings)
}

func (s Spec) emit(e harness.Event) {
	if s.Progress != nil {
		e.App, e.Text = s.Name, mask.Text(e.Text)
		e.Exceptions, e.Files = policy.MapStrings(e.Exceptions, mask.Text), policy.MapStrings(e.Files, mask.Text)
		s.Progress(e)
	}
}

// oneAtATime keeps calls to progress, which may be nil, from overlapping.
func oneAtATime(progress func(harness.Event)) func(harness.Event) {
	if progress == nil {
		return nil
	}
	var mu sync.Mutex
	return func(e harness.Event) {
		mu.Lock()
		defer mu.Unlock()
		progress(e)
	}
}

func (s Spec) violated(v guard.Violation) {
	s.emit(harness.Event{Kind: harness.Violated, Violation: v})
}

func (s Spec) notice(text string) { s.emit(harness.Event{Kind: harness.Notice, Text: text}) }

// hint is a notice that may explain why tests failed.
func (s Spec) hint(text string) {
	s.emit(harness.Event{Kind: harness.Notice, Step: "test", Text: text})
}

// setupError returns ConfigErrors if a setting caused err. Otherwise it returns an AppError, for the step that err
// names or else the given one.
func (s Spec) setupError(step string, err error) error {
	if err == nil || errors.As(err, new(*keyerr.Error)) {
		return s.configErrors(err)
	}
	if during, ok := errors.AsType[*sandbox.StepError](err); ok {
		step = during.Step
	}
	return &harness.AppError{App: s.Name, Step: step, Err: err}
}

// configErrors makes a ConfigError of each error that err joins.
func (s Spec) configErrors(err error) error {
	var all []error
	keyerr.Each(err, func(key []string, err error) {
		all = append(all, &harness.ConfigError{App: s.Name, Key: key, Err: err})
	})
	return errors.Join(all...)
}
