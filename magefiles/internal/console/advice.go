package console

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/suggest"
)

// advice says how to avoid a violation, and which setting clears it.
func (r *Run) advice(v guard.Violation) string {
	verb := "allow"
	if !reflect.ValueOf(v.Fix.Ignore).IsZero() {
		verb = "ignore"
	}
	switch fix := r.patch(suggest.Findings{Violations: []guard.Violation{v}}).Line(); {
	case fix == "":
		return v.Advice
	case v.Advice == "" || strings.HasSuffix(v.Advice, "."):
		return strings.TrimSpace(v.Advice + "\nIn scratch.yaml:  " + fix)
	default:
		return v.Advice + ", or " + verb + " it in scratch.yaml:  " + fix
	}
}

func (r *Run) patch(found suggest.Findings) *suggest.Patch {
	if r.config == nil && r.File != "" {
		// If the file broke during the run, only the one-line fixes are shown.
		r.config, _ = yamltree.Load(r.File)
	}
	found.Section = r.section
	return suggest.New(r.config, found)
}

// fullPatch holds the settings for all that the run has found.
func (r *Run) fullPatch(f failure) *suggest.Patch { return r.patch(r.findings(f)) }

func (r *Run) findings(f failure) suggest.Findings {
	found := suggest.Findings{Violations: f.violations, Learned: r.learned}
	if r.App == "" && r.Verb == "" { // only unit tests have a choice
		found.Policy = r.policy
	}
	return found
}

func (r *Run) addBlock(m *message, patch *suggest.Patch) {
	// If the file could not be read, the block lacks the user's own keys, and pasting it would delete them.
	if block := patch.Block(); block != "" && (r.config != nil || r.File == "" && r.App == "") {
		sections := strings.Join(patch.Sections(), " and ")
		where := "as its " + sections
		if top, _, nested := strings.Cut(sections, "."); nested {
			where = "in place of " + sections + " only; keep the rest of " + top
		}
		m.add(bold, "To clear what this run found, review the lines marked new and paste this into scratch.yaml %s:",
			where)
		m.add(unstyled, "")
		m.addLines(unstyled, "", "", block)
		m.add(unstyled, "")
	}
}

// editing keeps mage targets that run side by side from losing each other's edits.
var editing sync.Mutex

// WriteLearned adds the run's fixes to scratch.yaml, and creates the file if need be. err is the run's error.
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

// needsReview reports whether a fix must not be written unasked. That is so for a harmful access that no toolchain
// fixes. It is also so for a stat in the real home, whose entry in `ignore` would hide an attempt to open the file too.
func needsReview(v guard.Violation) bool {
	return v.Class == guard.Harmful && v.Fix.Toolchain == "" ||
		v.Reason == guard.ReasonHome && !reflect.ValueOf(v.Fix.Ignore).IsZero()
}

// addLearned ends a learning run with the block of YAML to paste, or with the settings that were written.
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
