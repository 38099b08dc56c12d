package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
)

// verdict says whether isolation was proven. It claims a proof only if the guard both blocked and reported, and only if
// an app or a test is known to have run under the guard.
func (p *proof) verdict() (string, style) {
	can, level := p.guard.Can(), string(p.guard.Level)
	by := "the " + level + " guard"
	if !can.SeeAllCalls {
		by += ", but for the gaps above"
	}
	switch {
	case p.ranNoTest:
		return "no test ran, so nothing was proven", yellow
	case !can.Block:
		return "isolation was not proven: the guard level " + level + " blocks nothing", yellow
	case !can.Report:
		return "isolation was not proven: the guard level " + level + " has gaps, and reports nothing", yellow
	case p.ofCommand && !p.ranTests:
		return "no violation under " + by, unstyled
	case len(p.paths) > 0:
		by = "the paths endpoint (" + Count(len(p.paths), "path") + ") and " + by
	}
	return "isolation proven by " + by, unstyled
}

// Summary says for each app what was proven, by which means, and with which exceptions inside the real home.
// Unless the run is verbose, it shows only what was not proven.
func (r *Run) Summary() {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.c.message()
	for _, p := range r.proofs {
		switch text, s := p.verdict(); {
		case p.ranNoTest:
			r.Warn(text)
		case r.Learning && r.App == "": // addLearned says that nothing was proven.
		case r.Verbose || s == yellow:
			m.add(s, "%s: %s", p.label, text)
		}
		if !r.Verbose {
			continue
		}
		if len(p.exceptions) > 0 {
			m.add(unstyled, "%s: %s inside the real home:", p.label, Count(len(p.exceptions), "exception"))
		}
		for _, e := range p.exceptions {
			m.add(unstyled, "  %s", e)
		}
	}
	r.show(m)
}

// Passed ends a run that passed.
func (r *Run) Passed() {
	r.Summary()
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.c.message()
	r.addLimits(m)
	if r.quiet {
		r.warnOfLimits()
	}
	if r.Learning {
		r.addLearned(m, failure{})
		if r.edited == "" && r.fullPatch(failure{}).Line() != "" {
			r.endQuiet() // The block is the result that was asked for.
		}
	}
	var but string
	if notCovered := r.notCovered(); notCovered != "" {
		but = ", but " + notCovered
	}
	m.add(green, "%s: passed in %s%s%s", r.Title(), Span(time.Since(r.started)), r.briefVerdict(), but)
	r.show(m)
}

// briefVerdict returns one verdict for the last line of a run. It is empty if [Run.Summary] has shown any.
func (r *Run) briefVerdict() string {
	fallsShort := func(p *proof) bool { _, s := p.verdict(); return s == yellow }
	if r.Verbose || r.Learning || len(r.proofs) == 0 || slices.ContainsFunc(r.proofs, fallsShort) {
		return ""
	}
	p := r.ownProof()
	if p == nil { // a group has only the proofs of its apps
		p = &proof{guard: r.proofs[0].guard, ofCommand: r.proofs[0].ofCommand}
	}
	text, _ := p.verdict()
	return " (" + text + ")"
}

// notGuarded returns the end of the last line of a run in which a suite had no guard.
func (r *Run) notGuarded() string {
	var names []string
	for _, suite := range r.unguarded {
		if _, name, isNamed := strings.Cut(suite, ":"); isNamed {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "the suite was not guarded, as it has isolate: false"
	}
	return "the suite was not guarded (" + strings.Join(names, ", ") + "), as it has isolate: false"
}

// limits holds what a passing run does not cover, apart from the suites that it did not run.
type limits struct {
	ignored                  int
	looks                    []guard.Written
	notPassed, modulesNotRun []string
	needsUnused              bool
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
	case harness.NeedsUnused:
		l.needsUnused = true
	}
}

const needsUnused = "no test connected to an app in test.needs"

func (l *limits) notPassedAdvice() string {
	return "the tests asked for environment variables that you have set, and that they did not get: " +
		strings.Join(l.notPassed, ", ") + "\nA test may skip without one. For a database, list its app in " +
		"test.needs and set the variable in test.env.\nTo give it your own value, list it in test.pass."
}

// warnOfLimits tells even a quiet run what its pass left out. gotestsum counts each line on stderr as an error, so
// with -json it names only the variables, and with -json and --quiet nothing.
func (r *Run) warnOfLimits() {
	if len(r.limits.notPassed) > 0 && (!r.JSONOutput || r.showsWeakGuard) {
		r.Warn(r.limits.notPassedAdvice())
	}
	if len(r.limits.modulesNotRun) > 0 && !r.JSONOutput {
		r.Warn("modules not run: " + strings.Join(r.limits.modulesNotRun, ", "))
	}
	if r.limits.needsUnused && !r.JSONOutput {
		r.Warn(needsUnused)
	}
}

// addLimits shows the limits that do not fit in the last line of the run.
func (r *Run) addLimits(m *message) {
	if len(r.limits.looks) > 0 {
		r.addWritten(m, "%s at the real home found nothing, as on any machine:", "look", r.limits.looks)
	}
	if len(r.limits.notPassed) > 0 {
		m.addLines(yellow, r.Title()+": ", "  ", r.limits.notPassedAdvice())
	}
	if r.limits.needsUnused {
		m.add(yellow, "%s: the tests that need an app may have skipped, which -- -v shows. "+
			"Check that test.env sets the variable that they read.", r.Title())
	}
}

// notCovered returns the end of the last line of a run. It is empty if the run covered everything.
func (r *Run) notCovered() string {
	var parts []string
	if len(r.unguarded) > 0 {
		parts = append(parts, r.notGuarded())
	}
	if r.limits.needsUnused {
		parts = append(parts, needsUnused)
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
