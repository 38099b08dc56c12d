package gotest

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// Outcome is what the tests of one package did.
type Outcome struct {
	// Package is the import path, Dir the package's directory, and Cell the directory of its cell.
	Package, Dir, Cell string
	Violations         []guard.Violation
	// Omitted counts the blocked calls that are not listed.
	Omitted   int
	Leftovers []string
	// Noted is what a learning run permitted and the configured policy would refuse.
	Noted []guard.Violation
	Left  sandbox.Left
	// Withheld names the variables that listed programs did not get. It is set only after a failure.
	Withheld []string
	// LookedUserUp is set if the package failed without a violation, and asked the user database.
	LookedUserUp bool
	// Ignored holds the first accesses that `ignore` blocked, if the package failed without a violation.
	Ignored []guard.Violation
	// NoSuchTest holds the indexes of the leases that name a test that the package lacks.
	NoSuchTest []int
	Coverage   Coverage
}

func outcomeDir(root string) string { return filepath.Join(root, "outcomes") }

// add takes the result of one pass.
func (o *Outcome) add(result command.Result) {
	var all violation.Set
	all.Merge(o.Violations, o.Omitted)
	all.Merge(result.Violations, result.Omitted)
	o.Violations, o.Omitted = all.List(), all.Omitted()
	o.Leftovers = append(o.Leftovers, result.Leftovers...)
	o.Noted = append(o.Noted, result.Noted...)
	o.Ignored = append(o.Ignored, result.Ignored...)
	o.Coverage.Ignored += result.IgnoredCount
	o.Coverage.Looks = append(o.Coverage.Looks, result.Looks...)
}

func (o *Outcome) empty() bool { return o.cacheable() && o.Coverage.empty() }

// cacheable reports whether nothing would be lost if go reused the pass.
func (o *Outcome) cacheable() bool {
	return len(o.Violations)+o.Omitted+len(o.Leftovers)+len(o.Withheld)+len(o.NoSuchTest) == 0 &&
		len(o.Noted)+len(o.Ignored)+len(o.Left.Home)+len(o.Left.Checkout) == 0 && !o.LookedUserUp
}

// trim keeps at most the given number of violations, and counts the rest as omitted.
func (o *Outcome) trim(keep int) {
	keep = min(keep, len(o.Violations))
	for _, v := range o.Violations[keep:] {
		o.Omitted += v.Count
	}
	o.Violations = slices.Clone(o.Violations[:keep])
}

// Outcomes returns the outcome of each package that has something to report, by import path, with advice.
func (d *Driver) Outcomes() ([]Outcome, error) {
	// Every package may list this many, so that a flood of violations in one cannot hide those of another.
	const perPackage = 5
	dir := outcomeDir(d.box.Root.Path)
	entries, err := os.ReadDir(dir)
	var all []Outcome
	room := violation.Limit
	for _, entry := range entries {
		o, loadErr := loadOutcome(filepath.Join(dir, entry.Name()))
		if err = errors.Join(err, loadErr); o.empty() {
			continue
		}
		o.trim(max(room, perPackage))
		room -= len(o.Violations)
		d.advise(o)
		all = append(all, o)
	}
	for _, s := range d.summaries {
		if !s.cached || d.coverageDir == "" {
			continue
		}
		coverage, loadErr := loadCoverage(coverageFile(d.coverageDir, s.importPath))
		if err = errors.Join(err, loadErr); !coverage.empty() {
			all = append(all, Outcome{Package: s.importPath, Coverage: coverage})
			d.advise(all[len(all)-1])
		}
	}
	slices.SortFunc(all, func(a, b Outcome) int { return cmp.Compare(a.Package, b.Package) })
	return all, err
}

// advise completes the lists of an outcome in place.
func (d *Driver) advise(o Outcome) {
	for _, list := range [][]guard.Violation{o.Violations, o.Noted} {
		for i, v := range list {
			list[i] = d.advised(o, v)
		}
	}
	for _, list := range [][]guard.Written{o.Left.Home, o.Left.Checkout, o.Coverage.Looks} {
		for i, w := range list {
			list[i].Package, list[i].File = o.Package, untrimPath(d.modules(), w.File)
		}
	}
}

// advised adds to a violation its package, and how to avoid it.
func (d *Driver) advised(o Outcome, v guard.Violation) guard.Violation {
	v.Package, v.File = o.Package, untrimPath(d.modules(), v.File)
	v = d.box.Advise(v, o.Cell)
	if v.Fix.Lease != "" {
		v.Fix.Lease = d.leaseFor(o)
	}
	return v
}

// untrimPath returns the path of a source file that -trimpath recorded under its module's name.
func untrimPath(modules []module, file string) string {
	for _, m := range modules {
		if rest, ok := strings.CutPrefix(file, m.Path+"/"); ok && m.Path != "" {
			return filepath.Join(m.Dir, rest)
		}
	}
	return file
}
