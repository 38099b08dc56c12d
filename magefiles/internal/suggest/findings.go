package suggest

import (
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// Findings is all that one run has to say about its configuration.
type Findings struct {
	// Section names the part of scratch.yaml that a violation concerns, such as {"test"} or {"apps", "web"}.
	Section func(guard.Violation) []string
	// Violations are those of the run's error, and Learned those of its harness.Learned event.
	Violations, Learned []guard.Violation
	// Policy is that of a run of tests. The patch names it if the section would otherwise get another.
	Policy guard.Strictness
}

// maxLines is how many lines a patch should add at most.
const maxLines = 25

// limits says how many entries of each kind a section gets before more general ones replace them.
type limits struct{ reads, programs, ignores int }

// attempts are tried in turn, until the patch is short enough.
var attempts = []limits{{8, 16, 40}, {4, 16, 40}, {4, 2, 40}, {2, 2, 8}}

// New returns the settings that make the next run free of violations. file is the content of scratch.yaml, or nil.
func New(file *yamltree.Node, f Findings) (p *Patch) {
	var sections [][]string
	var groups [][]guard.Violation
	add := func(v guard.Violation) {
		section := f.Section(v)
		i := slices.IndexFunc(sections, func(s []string) bool { return slices.Equal(s, section) })
		if i < 0 {
			i, sections, groups = len(sections), append(sections, section), append(groups, nil)
		}
		groups[i] = append(groups[i], v)
	}
	for _, v := range slices.Concat(f.Learned, f.Violations) {
		add(v)
	}
	for _, limit := range attempts {
		p = &Patch{File: file}
		for i, section := range sections {
			for _, fix := range generalise(groups[i], limit, find(find(file, section), []string{"programs"})) {
				p.Add(section, fix)
			}
			p.namePolicy(section, f.Policy)
		}
		if strings.Count(p.root.additions().block(layout{step: "  "}, nil, ""), "\n") <= maxLines {
			break
		}
	}
	return p
}
