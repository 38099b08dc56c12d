package safetest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// maxViolations bounds a report, whatever the number of packages.
const maxViolations = 1000

// outcome is what the guarded trees of one package, or of one suite, did.
type outcome struct {
	Package, Dir, Cell string
	Violations         []guard.Violation
	Omitted            int
	Leftovers          []string
	// Withheld is set after a failure, which the lack of these variables may explain.
	Withheld []string
	// NoSuchTest holds the indexes of leases on tests that the package lacks.
	NoSuchTest []int
}

// add counts together what several runs of one binary have in common.
func (o *outcome) add(r command.Result) {
	earlier := len(o.Violations)
	for _, v := range r.Violations {
		i := slices.IndexFunc(o.Violations[:earlier], func(w guard.Violation) bool {
			return v.Test == w.Test && v.File == w.File && v.Line == w.Line && v.Reason == w.Reason && v.What() == w.What()
		})
		if i < 0 {
			o.Violations = append(o.Violations, v)
		} else {
			o.Violations[i].Count += v.Count
		}
	}
	o.Omitted, o.Leftovers = o.Omitted+r.Omitted, append(o.Leftovers, r.Leftovers...)
}

func (o *outcome) empty() bool {
	return len(o.Violations)+o.Omitted+len(o.Leftovers)+len(o.Withheld)+len(o.NoSuchTest) == 0
}

// trim keeps a number of violations, and counts the rest.
func (o *outcome) trim(keep int) {
	keep = min(keep, len(o.Violations))
	for _, v := range o.Violations[keep:] {
		o.Omitted += v.Count
	}
	o.Violations = slices.Clone(o.Violations[:keep])
}

// judge turns outcomes into notices and an error.
func (r *run) judge(outcomes []outcome, runner runner) error {
	slices.SortFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.Package, b.Package) })
	isolation := &harness.IsolationError{App: r.Name}
	var faults []error
	for _, o := range outcomes {
		for _, v := range o.Violations {
			if v.Reason == guard.ReasonNoLease {
				if v.Fix.Lease = runner.lease(o, v); len(r.Run)+len(r.Lease) == 0 {
					v.Advice = "Most projects let every package listen on loopback:  test: {lease: [./...]}\n" + v.Advice
				}
			}
			isolation.Violations = append(isolation.Violations, r.explain(o, v))
		}
		isolation.Omitted += o.Omitted
		for _, process := range o.Leftovers {
			r.notice(fmt.Sprintf("%s left a process running, which was ended: %s", cmp.Or(o.Package, "the suite"), process))
		}
		for _, line := range o.Withheld {
			r.notice(fmt.Sprintf("in %s, %s; a program sees a test's variable only if its rule lists it in pass", cmp.Or(o.Package, "the suite"), line))
		}
		for _, i := range o.NoSuchTest {
			_, test, _ := strings.Cut(r.Lease[i], "::")
			faults = append(faults, keyerr.At(fmt.Errorf("%s has no test %s", o.Package, test), "lease", strconv.Itoa(i)))
		}
	}
	if len(isolation.Violations)+isolation.Omitted == 0 {
		return r.configErrors(errors.Join(faults...))
	}
	return errors.Join(isolation, r.configErrors(errors.Join(faults...)))
}

// explain puts a violation, and its fix, into the spec's terms.
func (r *run) explain(o outcome, v guard.Violation) guard.Violation {
	v = r.inputs.Advise(v)
	if v.App, v.Package = r.Name, o.Package; r.Name != "" {
		v.Advice = strings.ReplaceAll(v.Advice, "t.TempDir", "$TMPDIR")
	}
	v.File = r.sourceFile(v.File)

	// The cell has another name next time.
	cell := strings.NewReplacer(
		expand.Quote(filepath.Join(o.Cell, cellHome)), "${HOME}",
		expand.Quote(o.Cell), "${TMPDIR}/..",
		expand.Quote(r.root.Path), "${TMPDIR}/../..",
	)
	for _, list := range [][]string{v.Fix.Allow.Read, v.Fix.Allow.Write, v.Fix.Allow.Connect, v.Fix.Allow.Bind} {
		for i := range list {
			list[i] = cell.Replace(list[i])
		}
	}
	if rule := v.Fix.Program; rule != nil {
		for i, word := range rule.Run {
			if rule.Run[i] = cell.Replace(expand.Quote(word)); i == 0 && filepath.IsAbs(word) {
				rule.Run[i] = r.inputs.Spell(word)
			}
		}
		if rule.Name == guard.FromTests && len(rule.Run) > 0 {
			rule.Name += "-program"
		}
		pins := rule.Pins
		if pins != nil {
			rule.Pins = map[string]string{}
		}
		for file, digest := range pins {
			rule.Pins[r.pinKeys[rule.Name][file]] = digest
		}
	}
	return v
}

// sourceFile names a file from the repo, however the compiler recorded it.
func (r *run) sourceFile(file string) string {
	for _, m := range r.plan.Modules {
		if rest, ok := strings.CutPrefix(file, m.Path+"/"); ok && m.Path != "" {
			file = filepath.Join(m.Dir, rest) // -trimpath
			break
		}
	}
	if filepath.IsAbs(file) && fspath.Below(fspath.Resolve(file), r.Repo) {
		file, _ = filepath.Rel(r.Repo, fspath.Resolve(file))
	}
	return file
}
