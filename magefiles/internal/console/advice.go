package console

import (
	"reflect"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/magefiles/internal/suggest"
	"github.com/scratchkit/scratchkit/ports/yamltree"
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
