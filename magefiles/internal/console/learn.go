package console

import (
	"cmp"
	"path/filepath"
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
	harmless, _ := splitByHarm(splitError(err))
	patch := r.fullPatch(harmless)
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

// splitByHarm returns the failure without its harmful violations, and those. One that a toolchain mends is no harm.
func splitByHarm(f failure) (harmless failure, harmful []guard.Violation) {
	harmless = f
	harmless.violations = nil
	for _, v := range f.violations {
		if v.Class == guard.Harmful && v.Fix.Toolchain == "" {
			harmful = append(harmful, v)
		} else {
			harmless.violations = append(harmless.violations, v)
		}
	}
	return harmless, harmful
}

// addLearned ends a learning run with its one block, or with what was written.
func (r *Run) addLearned(m *message, f failure) {
	if !r.testsEnded && len(f.violations) == 0 {
		return
	}
	switch patch := r.fullPatch(f); {
	case r.edited != "":
		harmless, harmful := splitByHarm(f)
		m.add(bold, "%s: wrote %s; review what was added, which is marked new below:", r.Title(), r.edited)
		m.add(unstyled, "")
		m.addLines(unstyled, "", "", r.fullPatch(harmless).Block())
		m.add(unstyled, "")
		if entries := r.patch(suggest.Findings{Violations: harmful}).Line(); entries != "" {
			m.add(bold, "%s: nothing was written for the harmful accesses. Change the code, or review this and "+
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
