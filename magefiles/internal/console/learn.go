package console

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/suggest"
)

// editing keeps mage targets that run side by side from losing each other's edits.
var editing sync.Mutex

// WriteLearned adds to scratch.yaml, which it creates if need be, what the run has found. err is the run's error.
// It leaves out the entries for harmful accesses: with one, a test that reaches for the developer's state would go on
// doing so unnoticed.
func (r *Run) WriteLearned(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	patch, _ := r.splitPatch(splitError(err))
	if patch.Line() == "" {
		return nil
	}
	editing.Lock()
	defer editing.Unlock()
	path := cmp.Or(r.File, filepath.Join(r.Repo, "scratch.yaml"))
	changed, err := patch.Write(path)
	if changed {
		r.edited = path
	}
	return err
}

// splitPatch returns the settings that may be written unasked, and those that the user must review.
func (r *Run) splitPatch(f failure) (safe, toReview *suggest.Patch) {
	found := r.findings(f)
	all := slices.Concat(found.Learned, found.Violations)
	found.Learned, found.Violations = nil, slices.DeleteFunc(slices.Clone(all), needsReview)
	rest := slices.DeleteFunc(all, func(v guard.Violation) bool { return !needsReview(v) })
	return r.patch(found), r.patch(suggest.Findings{Violations: rest})
}

// needsReview holds for harm that no toolchain mends. It also holds for a look in the real home, whose entry of
// `ignore` would hide an attempt to open the file too.
func needsReview(v guard.Violation) bool {
	return v.Class == guard.Harmful && v.Fix.Toolchain == "" ||
		v.Reason == guard.ReasonHome && !reflect.ValueOf(v.Fix.Ignore).IsZero()
}

// addLearned ends a learning run with its one block, or with what was written.
func (r *Run) addLearned(m *message, f failure) {
	if !r.testsEnded && len(f.violations) == 0 {
		return
	}
	switch patch := r.fullPatch(f); {
	case r.edited != "":
		written, toReview := r.splitPatch(f)
		m.add(bold, "%s: wrote %s; review what was added, which is marked new below:", r.Title(), r.edited)
		m.add(unstyled, "")
		m.addLines(unstyled, "", "", written.Block())
		m.add(unstyled, "")
		if entries := toReview.Line(); entries != "" {
			m.add(bold, "%s: nothing was written that could hide harm. Change the code, or review this and "+
				"add it by hand:  %s", r.Title(), entries)
		}
	case patch.Line() != "":
		r.addBlock(m, patch)
	case len(f.violations) == 0 && r.App == "" && r.policy == guard.Standard:
		m.add(unstyled, "%s: there is nothing to add for the policy standard; set policy: strict to learn its list",
			r.Title())
	case len(f.violations) == 0:
		m.add(unstyled, "%s: there is nothing to add to scratch.yaml", r.Title())
	}
	if r.App != "" {
		return
	}
	if len(f.others) > 0 && f.onlyFailedTests() {
		m.add(yellow, "%s: a test that failed may need more once it gets further", r.Title())
	}
	proves := "nothing about strict"
	if r.policy == guard.Standard {
		proves = "nothing"
	}
	m.add(yellow, "%s: a learning run proves %s; run the tests again without learning", r.Title(), proves)
}
