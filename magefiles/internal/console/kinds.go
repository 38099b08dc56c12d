package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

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
