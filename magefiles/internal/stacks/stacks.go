// Package stacks finds the whole stacks among the apps of a project. It may import only harness.
package stacks

import (
	"slices"

	"github.com/scratchkit/scratchkit/harness"
)

// Holding returns the top app of each stack that contains one of the named apps. No other app needs a top app.
func Holding(all []harness.Spec, names map[string]bool) (tops []harness.Spec) {
	needed, holds := map[string]bool{}, map[string]bool{}
	for _, spec := range all {
		for _, need := range spec.Needs {
			needed[need.Name] = true
		}
	}
	var visit func(harness.Spec) bool
	visit = func(spec harness.Spec) bool {
		if _, known := holds[spec.Name]; !known {
			holds[spec.Name] = names[spec.Name] || slices.ContainsFunc(spec.Needs, visit)
		}
		return holds[spec.Name]
	}
	for _, spec := range all {
		if !needed[spec.Name] && visit(spec) {
			tops = append(tops, spec)
		}
	}
	return tops
}
