package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// limits holds what a pass does not cover, besides the suites.
type limits struct {
	ignored                  int
	looks                    []guard.Written
	notPassed, modulesNotRun []string
}

func (l *limits) add(e harness.Event) {
	switch e.Kind {
	case harness.Ignored:
		l.ignored += e.Count
	case harness.LookedInHome:
		for _, look := range e.Files {
			if !slices.Contains(l.looks, look) { // each boot and each ready command of an app reports its own
				l.looks = append(l.looks, look)
			}
		}
	case harness.NotPassed:
		l.notPassed = e.Names
	case harness.ModulesNotRun:
		l.modulesNotRun = e.Names
	}
}

func (l *limits) notPassedAdvice() string {
	return "the tests asked for environment variables that you have set, and that they did not get: " +
		strings.Join(l.notPassed, ", ") + "\nA test may skip without one. To give it your value, list it in test.pass."
}

// addLimits shows the limits that need more than the last line.
func (r *Run) addLimits(m *message) {
	if len(r.limits.looks) > 0 {
		r.addWritten(m, "%s at the real home found nothing, as on any machine:", "look", r.limits.looks)
	}
	if len(r.limits.notPassed) > 0 {
		m.addLines(yellow, r.Title()+": ", "  ", r.limits.notPassedAdvice())
	}
}

// notCovered ends the last line of a run. It is empty if the run covered everything.
func (r *Run) notCovered() string {
	var parts []string
	if len(r.unguarded) > 0 {
		parts = append(parts, r.notGuarded())
	}
	if r.limits.ignored > 0 {
		parts = append(parts, "ignore refused "+Count(r.limits.ignored, "access"))
	}
	list := func(heading string, names []string) {
		const most = 10 // the JSON report has them all
		if len(names) > most {
			names = append(slices.Clone(names[:most]), fmt.Sprintf("and %d more", len(names)-most))
		}
		if len(names) > 0 {
			parts = append(parts, heading+": "+strings.Join(names, ", "))
		}
	}
	list("variables not passed", r.limits.notPassed)
	list("suites not run", r.Suites)
	list("modules not run", r.limits.modulesNotRun)
	return strings.Join(parts, "; ")
}

// maxWritten is how many files of a list are shown. The JSON report has them all.
const maxWritten = 5

// addWritten lists files and who used them. Their number replaces the %s in the heading.
func (r *Run) addWritten(m *message, heading, noun string, files []guard.Written) {
	m.add(yellow, "%s: "+heading, r.Title(), Count(len(files), noun))
	var rows [][]string
	for _, w := range files[:min(len(files), maxWritten)] {
		who := guard.Violation{Suite: w.Suite, Package: w.Package, Test: w.Test, File: w.File, Line: w.Line}
		row := []string{w.Path}
		if origin := r.origin(who); origin != r.Title() {
			row = append(row, origin)
		}
		rows = append(rows, row)
	}
	m.addTable("  ", rows)
	if len(files) > maxWritten {
		m.add(unstyled, "  and %d more", len(files)-maxWritten)
	}
}
