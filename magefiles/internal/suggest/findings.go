package suggest

import (
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// Findings is all that one run has to say about its configuration.
type Findings struct {
	// Section names the part of scratch.yaml that a violation concerns, such as {"test"} or {"apps", "web"}.
	// For Left it is called with the zero Violation.
	Section func(guard.Violation) []string
	// Violations are those of the run's error, and Learned those of its harness.Learned event.
	Violations, Learned []guard.Violation
	// Left holds the files of the harness.WroteCheckout event.
	Left []guard.Written
}

// New returns the settings that make the next run free of violations. file is the content of scratch.yaml, or nil.
func New(file *yamltree.Node, f Findings) *Patch {
	p := &Patch{File: file}
	for _, v := range slices.Concat(f.Violations, f.Learned) {
		p.Add(f.Section(v), v.Fix)
	}
	return p
}
