package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/joined"
)

// A failure is an error split into its parts, without duplicates.
type failure struct {
	problems   []string
	violations []guard.Violation
	omitted    int
	others     []error
}

func splitError(err error) failure {
	var f failure
	seen := map[string]bool{}
	first := func(key string) bool {
		defer func() { seen[key] = true }()
		return !seen[key]
	}
	for queue := joined.Split(err); len(queue) > 0; {
		err := queue[0]
		queue = queue[1:]
		switch e := err.(type) { //nolint:errorlint // The default case unwraps.
		case *harness.IsolationError:
			for _, p := range e.Problems {
				p = strings.TrimPrefix(e.App+": "+p, ": ")
				if first(p) {
					f.problems = append(f.problems, p)
				}
			}
			for _, v := range e.Violations {
				if v.App == "" {
					v.App = e.App
				}
				key := []any{v.App, v.Suite, v.Package, v.Test, v.Case, v.File, v.Line, v.Process, v.What(), v.Reason}
				if first(fmt.Sprintf("%q", key)) {
					f.violations = append(f.violations, v)
				}
			}
			f.omitted = max(f.omitted, e.Omitted)
		default:
			if inner := errors.Unwrap(err); errors.As(inner, new(*harness.IsolationError)) {
				queue = append(joined.Split(inner), queue...)
			} else if first(err.Error()) {
				f.others = append(f.others, err)
			}
		}
	}
	slices.SortStableFunc(f.violations, func(a, b guard.Violation) int { return rank(a) - rank(b) })
	return f
}

// rank puts harmful violations first.
func rank(v guard.Violation) int {
	if v.Class == guard.Unlisted {
		return 1
	}
	return 0
}

// Failed shows what went wrong: each error, the violations, and last one block of YAML that holds all the fixes.
func (r *Run) Failed(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, m := splitError(err), r.c.message()
	if r.quiet && r.JSONOutput && harness.ExitCode(err) == 1 && f.onlyFailedTests() {
		if !r.showsWeakGuard { // the user gave --quiet; with -json alone, a hint would stop gotestsum's reruns
			for _, hint := range r.hints {
				r.Warn(hint)
			}
		}
		return
	}
	r.endQuiet()
	r.addLimits(m)
	r.addErrors(m, f)
	for _, p := range f.problems {
		m.add(red, "%s", p)
	}
	r.addViolations(m, f)
	if r.Learning {
		r.addLearned(m, f)
	} else if len(f.violations) > 0 {
		r.addBlock(m, r.fullPatch(f))
	}
	if notCovered := r.notCovered(); notCovered != "" && len(r.proofs) > 0 {
		m.add(yellow, "%s: %s", r.Title(), notCovered)
	}
	m.send()
}

// addErrors shows the errors with the logs that may explain them.
func (r *Run) addErrors(m *message, f failure) {
	var merged []string
	if f.concernsApps() {
		merged = r.logTails
	}
	if !r.Verbose {
		m.addErrorsBriefly(f, merged)
		return
	}
	for _, e := range f.shownErrors() {
		m.addLines(red, "", "  ", e.message)
		if len(merged) == 0 {
			m.addTail(tailHeading, "  | ", e.tail)
		}
	}
	for _, tail := range merged {
		m.addTail(tailHeading, "  ", tail)
	}
}

// A shownError is an error's message apart from the end of the log of its app.
type shownError struct {
	message, app, tail string
	// ofApp is set if the app failed, and not its suite.
	ofApp bool
}

func (f failure) shownErrors() (shown []shownError) {
	for _, err := range f.others {
		// After a violation, leave out the suite's exit code. The run exits with another, and the step says failed.
		if len(f.violations) > 0 && errors.As(err, new(*harness.SuiteError)) {
			continue
		}
		switch e := err.(type) { //nolint:errorlint // A wrapper's own words would be lost.
		case *harness.AppError:
			bare := &harness.AppError{App: e.App, Step: e.Step, Err: e.Err}
			shown = append(shown, shownError{message: bare.Error(), app: e.App, tail: e.LogTail, ofApp: true})
		case *harness.SuiteError:
			bare := &harness.SuiteError{App: e.App, Err: e.Err}
			shown = append(shown, shownError{message: bare.Error(), app: e.App, tail: e.LogTail})
		default:
			shown = append(shown, shownError{message: err.Error()})
		}
	}
	return shown
}

func (f failure) onlyFailedTests() bool {
	return !slices.ContainsFunc(f.others, func(err error) bool { return !errors.As(err, new(*harness.SuiteError)) })
}

func (r *Run) levelNote() string {
	if level := r.status().Level; level != "" {
		return " (guard: " + string(level) + ")"
	}
	return ""
}

// status returns the guard status of the subject itself, or else that of the first app that the subject needs.
func (r *Run) status() guard.Status {
	if len(r.proofs) == 0 {
		return guard.Status{}
	}
	return cmp.Or(r.ownProof(), r.proofs[0]).guard
}

// ownProof returns the proof of the subject itself, or nil.
func (r *Run) ownProof() *proof {
	if i := slices.IndexFunc(r.proofs, func(p *proof) bool { return p.name == r.Title() }); i >= 0 {
		return r.proofs[i]
	}
	return nil
}

// concernsApps reports whether the logs may explain the failure. They do not explain a signal or a bad setting.
func (f failure) concernsApps() bool {
	return len(f.problems)+len(f.violations) > 0 || slices.ContainsFunc(f.others, func(err error) bool {
		return errors.As(err, new(*harness.SuiteError)) || errors.As(err, new(*harness.AppError))
	})
}

const tailHeading = "log tail:"

func (m *message) addTail(heading, prefix, tail string) {
	if tail == "" {
		return
	}
	m.add(unstyled, "%s", heading)
	for line := range strings.Lines(tail) {
		m.add(unstyled, "%s%s", prefix, cleanLogLine(line))
	}
}
