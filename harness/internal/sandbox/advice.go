package sandbox

import (
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/event/mask"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/policy"
)

// Advise adds to a violation how to avoid it, and the settings that keep it from failing the next run.
// cell is the directory of the cell in which it happened.
func (s *Sandbox) Advise(v guard.Violation, cell string) (advised guard.Violation) {
	defer func() { advised = masked(advised) }()
	v.App, v.Suite = s.Spec.App, s.Spec.Progress.Suite
	if v.Reason == guard.ReasonUnfollowed { // no exception mends it, and the back end has said what does
		v.File = s.Relative(v.File)
		return v
	}
	v = s.inputs.Advise(s.policyOf(cell), v)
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

// masked keeps the values of `pass` out of a violation. In its fix they become variables, so that the fix still works.
func masked(v guard.Violation) guard.Violation {
	v.Target, v.Advice, v.Case = mask.Text(v.Target), mask.Text(v.Advice), mask.Text(v.Case)
	v.Args, v.Fix = policy.MapStrings(v.Args, mask.Text), policy.MapStrings(v.Fix, mask.Setting)
	return v
}

// policyOf returns the policy of the sandbox, with a cell among its own directories.
func (s *Sandbox) policyOf(cell string) *guard.Policy {
	p := s.Cell.Policy
	p.Own = append([]string{cell}, p.Own...)
	return &p
}
