package sandbox

import (
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
)

// Advise adds to a violation how to avoid it, and the settings that keep it from failing the next run.
// cell is the directory of the cell in which it happened.
func (s *Sandbox) Advise(v guard.Violation, cell string) guard.Violation {
	v.App = s.Spec.App
	if left := s.leftEarlier(v); left != "" {
		v = s.inputs.AdviseLeftEarlier(v, left)
	} else {
		v = s.inputs.Advise(s.policyOf(cell), v)
	}
	if !s.Spec.Test {
		return v
	}
	v.File = s.Relative(v.File)
	// The root and the cell have other names in the next run, so a fix must reach them through variables.
	withVariables := strings.NewReplacer(
		expand.Quote(filepath.Join(cell, HomeDir)), "${HOME}",
		expand.Quote(cell), "${TMPDIR}/..",
		expand.Quote(s.Root.Path), "${TMPDIR}/../..",
	).Replace
	v.Fix = policy.MapStrings(v.Fix, withVariables)
	if v.Fix.Program != nil {
		v.Fix.Program.Pins = s.inventory.SpellPins(*v.Fix.Program)
	}
	return v
}

// AdviseLeft sets the Pattern of the files that a run has left in the checkout. Their paths are absolute.
func (s *Sandbox) AdviseLeft(files []guard.Written) { s.inputs.AdviseLeft(files) }

// policyOf returns the policy of the sandbox, with a cell among its own directories.
func (s *Sandbox) policyOf(cell string) *guard.Policy {
	p := s.Cell.Policy
	p.Own = append([]string{cell}, p.Own...)
	return &p
}
