package console

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/suggest"
	"github.com/scratchkit/scratchkit/ports/yamltree"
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
	var walk func(error)
	walk = func(err error) {
		switch e := err.(type) { //nolint:errorlint // This walks the tree itself.
		case nil:
		case interface{ Unwrap() []error }:
			for _, inner := range e.Unwrap() {
				walk(inner)
			}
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
				key := []any{v.App, v.Package, v.Test, v.File, v.Line, v.Process, v.What(), v.Reason}
				if first(fmt.Sprintf("%q", key)) {
					f.violations = append(f.violations, v)
				}
			}
			f.omitted = max(f.omitted, e.Omitted)
		default:
			if inner := errors.Unwrap(err); errors.As(inner, new(*harness.IsolationError)) {
				walk(inner)
			} else if first(err.Error()) {
				f.others = append(f.others, err)
			}
		}
	}
	walk(err)
	return f
}

// Failed shows what went wrong: each error, each violation with its fix, and
// last one block of YAML that holds all the fixes.
func (r *Run) Failed(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, m := splitError(err), r.c.message()
	for _, err := range f.others {
		// After a violation, leave out the suite's exit code: it is not the run's, and its step already says failed.
		if len(f.violations) == 0 || !errors.As(err, new(*harness.SuiteError)) {
			m.addError(err)
		}
	}
	for _, p := range f.problems {
		m.add(red, "%s", p)
	}
	if len(f.violations) > 0 {
		m.add(red, "%s: %s%s", r.Title(), Count(len(f.violations), "violation"), r.levelNote())
		m.add(unstyled, "")
	}
	patch := r.patch(f.violations...)
	for _, v := range f.violations {
		r.addViolation(m, v)
	}
	if f.omitted > 0 {
		m.add(unstyled, "  Not listed: %s more.", Count(f.omitted, "blocked call"))
		m.add(unstyled, "")
	}
	// If the file could not be read, the block lacks the user's own keys, and pasting it would delete them.
	if block := patch.Block(); block != "" && (r.config != nil || r.File == "" && r.App == "") {
		m.add(bold, "To allow exactly what was seen, review the lines marked new and paste this into scratch.yaml "+
			"as its %s:", strings.Join(patch.Sections(), " and "))
		m.add(unstyled, "")
		m.addLines(unstyled, "", "", block)
		m.add(unstyled, "")
	}
	m.send()
}

func (r *Run) levelNote() string {
	if level := r.status().Level; level != "" {
		return " (guard: " + string(level) + ")"
	}
	return ""
}

// status is the guard of the subject itself, else of the first app that it needs.
func (r *Run) status() guard.Status {
	if len(r.proofs) == 0 {
		return guard.Status{}
	}
	i := slices.IndexFunc(r.proofs, func(p *proof) bool { return p.name == r.Title() })
	return r.proofs[max(i, 0)].guard
}

func (m *message) addError(err error) {
	var tail string
	switch e := err.(type) { //nolint:errorlint // A wrapper's own words would be lost.
	case *harness.AppError:
		err, tail = &harness.AppError{App: e.App, Step: e.Step, Err: e.Err}, e.LogTail
	case *harness.SuiteError:
		err, tail = &harness.SuiteError{App: e.App, Err: e.Err}, e.LogTail
	}
	m.addLines(red, "", "  ", err.Error())
	if tail != "" {
		m.add(unstyled, "log tail:")
	}
	for line := range strings.Lines(tail) {
		m.add(unstyled, "  | %s", cleanLogLine(line))
	}
}

func (r *Run) addViolation(m *message, v guard.Violation) {
	m.add(bold, "  %s", r.origin(v))
	times := ""
	if v.Count > 1 {
		times = fmt.Sprintf("  %d times", v.Count)
	}
	m.add(unstyled, "    %s  (%s)%s", v.What(), v.Reason, times)
	if advice := r.advice(v); advice != "" {
		m.addLines(unstyled, "    ", "    ", advice)
	}
	m.add(unstyled, "")
}

// advice says how to avoid a violation, and how to allow it.
func (r *Run) advice(v guard.Violation) string {
	switch fix := r.patch(v).Line(); {
	case fix == "":
		return v.Advice
	case v.Advice == "" || strings.HasSuffix(v.Advice, "."):
		return strings.TrimSpace(v.Advice + "\nIn scratch.yaml:  " + fix)
	default:
		return v.Advice + ", or allow it in scratch.yaml:  " + fix
	}
}

func (r *Run) patch(violations ...guard.Violation) *suggest.Patch {
	if r.config == nil && r.File != "" && len(violations) > 0 {
		// If the file broke during the run, only the one-line fixes are shown.
		r.config, _ = yamltree.Load(r.File)
	}
	patch := &suggest.Patch{File: r.config}
	for _, v := range violations {
		patch.Add(r.section(v), v.Fix)
	}
	return patch
}

// origin says which app, test or process made a violation, as exactly as is known.
func (r *Run) origin(v guard.Violation) string {
	parts := []string{v.App, v.Package, v.Test}
	if v.File != "" {
		file := relativeTo(r.Repo, v.File)
		if v.Line > 0 {
			file = fmt.Sprintf("%s:%d", file, v.Line)
		}
		parts = append(parts, file)
	}
	if v.Test == "" && len(v.Running) > 0 {
		parts = append(parts, "while running "+strings.Join(v.Running, ", "))
	}
	switch {
	case v.Process != "" && v.PID > 0:
		parts = append(parts, fmt.Sprintf("process %s (pid %d)", v.Process, v.PID))
	case v.Process != "":
		parts = append(parts, "process "+v.Process)
	}
	if parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" }); len(parts) == 0 {
		return r.Title()
	}
	return strings.Join(parts, "  ")
}

// relativeTo gives file relative to dir if it lies there.
func relativeTo(dir, file string) string {
	if dir == "" || !filepath.IsAbs(file) {
		return file
	}
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, dir := range []string{dir, resolved} {
		if rel, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(rel) {
			return rel
		}
	}
	return file
}
