package console

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

const (
	// maxInFull is the number of violations above which a report groups them by kind.
	maxInFull = 20
	// maxAnnounced is how many violations are shown as they happen. Warnings have the same limit.
	maxAnnounced = 5
	// maxWhat bounds an access where it shares a line. A command line can have thousands of characters.
	maxWhat = 160
)

// announce shows a violation as it happens, because a refused call can hang a test until its time-out.
func (r *Run) announce(m *message, name string, v guard.Violation) {
	switch {
	case r.ShowViolationsAtOnce:
		m.add(red, "%s: violation blocked", name)
		r.addViolation(m, v)
	case r.App != "" && v.Suite == "" && !r.Learning: // The run ends now, with its report.
	case v.Pending:
		if r.warned++; r.warned <= maxAnnounced {
			m.add(yellow, "%s: warning: nobody listens at %s yet; the run fails unless the tests open it  %s",
				name, v.Target, r.origin(v))
		}
	default:
		r.endQuiet() // The run can no longer pass.
		if r.announced++; r.announced <= maxAnnounced {
			m.add(red, "%s: blocked %s (%s)  %s", name, shortWhat(v), v.Reason, r.origin(v))
		} else if r.announced == maxAnnounced+1 {
			m.add(red, "%s: more was blocked; the report follows at the end", name)
		}
	}
}

func shortWhat(v guard.Violation) string {
	if what := []rune(v.What()); len(what) > maxWhat {
		return string(what[:maxWhat]) + "..."
	}
	return v.What()
}

func (r *Run) addViolations(m *message, f failure) {
	total, unlisted := len(f.violations), 0
	for _, v := range f.violations {
		unlisted += rank(v)
	}
	if total > 0 {
		m.add(red, "%s: %s%s", r.Title(), Count(total, "violation"), r.levelNote())
		m.add(unstyled, "")
	}
	if total > maxInFull {
		r.addKinds(m, f.violations)
	} else {
		r.addInFull(m, f.violations[:total-unlisted], f.violations[total-unlisted:])
	}
	if f.omitted > 0 {
		m.add(unstyled, "  Not listed: %s more.", Count(f.omitted, "blocked call"))
		m.add(unstyled, "")
	}
	if unlisted > 0 && r.App == "" { // An app has no policy to choose.
		m.add(bold, "policy: standard, which refuses only harm, would clear %d of %s.",
			unlisted, Count(total, "violation"))
		m.add(unstyled, "")
	}
}

func (r *Run) addInFull(m *message, harmful, unlisted []guard.Violation) {
	for i, v := range slices.Concat(harmful, unlisted) {
		switch {
		case len(harmful) == 0 || len(unlisted) == 0 || r.App != "":
		case i == 0:
			m.add(red, "Harmful, under any policy:")
		case i == len(harmful):
			m.add(yellow, "Unlisted, which only strict refuses:")
		}
		r.addViolation(m, v)
	}
}

func (r *Run) addViolation(m *message, v guard.Violation) {
	m.add(bold, "  %s", r.origin(v))
	m.add(unstyled, "    %s  (%s)%s", v.What(), v.Reason, times(v))
	if advice := r.advice(v); advice != "" {
		m.addLines(unstyled, "    ", "    ", advice)
	}
	m.add(unstyled, "")
}

func times(v guard.Violation) string {
	if v.Count > 1 {
		return fmt.Sprintf("  %d times", v.Count)
	}
	return ""
}

// origin says which app, test or process made a violation, as exactly as is known.
func (r *Run) origin(v guard.Violation) string {
	parts := []string{cmp.Or(suiteLabel(v.Suite), v.App), v.Package, v.Test}
	if v.Case != "" {
		parts = append(parts, fmt.Sprintf("%q", v.Case))
	}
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
