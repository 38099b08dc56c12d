package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
)

// Advise adds to a violation how to avoid it, and the settings that would let it pass.
// cell is the directory of the cell in which it happened.
func (s *Sandbox) Advise(v guard.Violation, cell string) guard.Violation {
	v.App = s.Spec.App
	v = s.inputs.Advise(v)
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
	v.Fix.Allow = policy.MapStrings(v.Fix.Allow, withVariables)
	if v.Fix.Program != nil {
		v.Fix.Program = s.spellProgram(*v.Fix.Program, withVariables)
	}
	return v
}

// spellProgram returns a suggested rule as scratch.yaml wants it.
func (s *Sandbox) spellProgram(rule guard.Program, withVariables func(string) string) *guard.Program {
	rule.Run = slices.Clone(rule.Run)
	for i, word := range rule.Run {
		if i == 0 && filepath.IsAbs(word) {
			rule.Run[i] = s.inputs.Spell(word)
		} else {
			rule.Run[i] = withVariables(expand.Quote(word))
		}
	}
	if rule.Name == guard.FromTests && len(rule.Run) > 0 {
		rule.Name += "-program" // that name is reserved
	}
	rule.Pins = s.inventory.SpellPins(rule)
	return &rule
}
