package console

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/services"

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
	if r.App == "" && r.Verb == "" {
		m.addServiceAdvice(f.violations)
	}
	if unlisted > 0 && r.App == "" { // An app has no policy to choose.
		m.add(bold, "policy: standard, which refuses only harm, would clear %d of %s.",
			unlisted, Count(total, "violation"))
		m.add(unstyled, "")
	}
}

// addServiceAdvice tells tests that dialled a service's usual port how to get a server of their own there.
func (m *message) addServiceAdvice(violations []guard.Violation) {
	dialled := map[int]bool{}
	for _, v := range violations {
		if to, err := netip.ParseAddrPort(v.Target); err == nil && v.Op == guard.Connect && to.Addr().IsLoopback() {
			dialled[int(to.Port())] = true
		}
	}
	for _, name := range services.Names() {
		if s, _ := services.Lookup(name); s.UsualPort != 0 && dialled[s.UsualPort] {
			m.add(bold, "To give the tests their own %s on port %d, and leave yours alone:", name, s.UsualPort)
			m.add(unstyled, `  apps: {%s: {use: %[1]s, port: %d, password: ""}}  # or the password that they use`,
				name, s.UsualPort)
			m.add(unstyled, "  test: {needs: [%s]}", name)
			m.add(unstyled, "")
		}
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

const (
	// screenLines is the room for the kinds. With the lines around them, a report has about 40.
	screenLines = 30
	// maxUnlistedExamples keeps harmless violations from pushing harmful ones off the screen.
	maxUnlistedExamples = 3
	// manyViolations is the size from which a report leaves out harmful violations too.
	manyViolations = 100
)

// A kind is the violations that have the same class, operation and reason.
type kind struct {
	violations []guard.Violation
	// shown is how many of them the report has room for.
	shown int
}

func (k *kind) first() guard.Violation { return k.violations[0] }

// groupByKind returns the harmful kinds first, and within a class the largest first.
func groupByKind(violations []guard.Violation) (kinds []*kind) {
	byKey := map[[3]string]*kind{}
	for _, v := range violations {
		key := [3]string{string(v.Class), string(v.Op), v.Reason}
		if byKey[key] == nil {
			byKey[key] = new(kind)
			kinds = append(kinds, byKey[key])
		}
		byKey[key].violations = append(byKey[key].violations, v)
	}
	slices.SortStableFunc(kinds, func(a, b *kind) int {
		return cmp.Or(rank(a.first())-rank(b.first()), len(b.violations)-len(a.violations))
	})
	return kinds
}

// shareScreen decides how many examples each kind shows. Every kind has a heading, and one with examples also has a
// line of advice. Harmful kinds get what room is left before the others do.
func shareScreen(kinds []*kind, total int) {
	room := screenLines - len(kinds)
	for _, k := range kinds {
		if room >= 2 || total < manyViolations {
			k.shown, room = 1, room-2
		}
	}
	for wanted := range 2 {
		for round := 1; round < manyViolations; round++ {
			for _, k := range kinds {
				harmful := rank(k.first()) == 0
				fits := room > 0 && (harmful || round < maxUnlistedExamples) || harmful && total < manyViolations
				if rank(k.first()) == wanted && k.shown > 0 && k.shown < len(k.violations) && fits {
					k.shown, room = k.shown+1, room-1
				}
			}
		}
	}
}

// examples takes one violation from each test or app before it takes a second from any.
func (k *kind) examples() []guard.Violation {
	var firsts, repeats []guard.Violation
	seen := map[[4]string]bool{}
	for _, v := range k.violations {
		if place := [4]string{v.App, v.Package, v.Test, v.Case}; seen[place] {
			repeats = append(repeats, v)
		} else {
			seen[place], firsts = true, append(firsts, v)
		}
	}
	return append(firsts, repeats...)[:k.shown]
}

func (r *Run) addKinds(m *message, violations []guard.Violation) {
	kinds, hidden := groupByKind(violations), len(violations)
	shareScreen(kinds, len(violations))
	advised := map[string]bool{}
	for _, k := range kinds {
		first := k.first()
		m.add(bold, "  %d %s: %s (%s)", len(k.violations), cmp.Or(first.Class, guard.Harmful), first.Op, first.Reason)
		for _, v := range k.examples() {
			m.add(unstyled, "    %s  %s%s", shortWhat(v), r.origin(v), times(v))
		}
		if k.shown > 0 {
			addAdviceOnce(m, first.Advice, advised)
		}
		hidden -= k.shown
	}
	if hidden > 0 {
		m.add(unstyled, "  %d are not shown. Set SCRATCH_REPORT=FILE to get them all as JSON.", hidden)
	}
	m.add(unstyled, "")
}

// addAdviceOnce puts advice on one line, without the lines that an earlier kind has shown.
func addAdviceOnce(m *message, advice string, shown map[string]bool) {
	var fresh []string
	for line := range strings.SplitSeq(advice, "\n") {
		if line != "" && !shown[line] {
			shown[line], fresh = true, append(fresh, line)
		}
	}
	if len(fresh) > 0 {
		m.add(dim, "    %s", strings.Join(fresh, " "))
	}
}
