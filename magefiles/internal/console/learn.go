package console

import (
	"cmp"
	"path/filepath"
	"sync"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// editing keeps mage targets that run side by side from losing each other's edits.
var editing sync.Mutex

// WriteLearned adds to scratch.yaml, which it creates if need be, all that the run has found. err is the run's error.
func (r *Run) WriteLearned(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	patch := r.fullPatch(splitError(err))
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

// addLearned ends a learning run with its one block, or with what was written.
func (r *Run) addLearned(m *message, f failure) {
	if !r.testsEnded && len(f.violations) == 0 {
		return
	}
	switch patch := r.fullPatch(f); {
	case r.edited != "":
		m.add(bold, "%s: wrote %s; review what was added, which is marked new below:", r.Title(), r.edited)
		m.add(unstyled, "")
		m.addLines(unstyled, "", "", patch.Block())
		m.add(unstyled, "")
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
