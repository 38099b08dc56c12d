package gotest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// checkLeases reports the entries of `lease` that can match nothing.
func (d *Driver) checkLeases() error {
	var errs []error
	for i, entry := range d.Lease {
		pattern, test, single := strings.Cut(entry, "::")
		top, wild := strings.CutSuffix(pattern, "/...")
		var err error
		switch dir := fspath.Resolve(fspath.Abs(d.repo, top)); {
		case strings.Contains(top, "..."):
		case !modfile.IsDirectoryPath(pattern):
			if top != "all" && fspath.Exists(dir) && !d.isImportPath(top) {
				err = fmt.Errorf("go takes %s for an import path; for the folder, write ./%[1]s", pattern)
			}
		case !fspath.Exists(dir):
			err = fmt.Errorf("there is no folder %s in %s", top, d.repo)
		case wild && single && !declaredBelow(dir, test):
			err = fmt.Errorf("no package in %s has a test %s", pattern, test)
		}
		errs = append(errs, keyerr.At(err, "lease", strconv.Itoa(i)))
	}
	return errors.Join(errs...)
}

// isImportPath reports whether a path lies in a main module or a replacement.
func (d *Driver) isImportPath(path string) bool {
	return slices.ContainsFunc(slices.Concat(d.main, d.replacements), func(m module) bool {
		return m.Path == "std" || strings.HasPrefix(path+"/", m.Path+"/") || strings.HasPrefix(m.Path, path+"/")
	})
}

// LeaseErrors reports the entries of `lease` that name a test that the package lacks.
func (d *Driver) LeaseErrors(o Outcome) error {
	var errs []error
	for _, i := range o.NoSuchTest {
		_, test, _ := strings.Cut(d.Lease[i], "::")
		errs = append(errs, keyerr.At(fmt.Errorf("%s has no test %s", o.Package, test), "lease", strconv.Itoa(i)))
	}
	return errors.Join(errs...)
}

// leaseFor returns the entry of `lease` to suggest for a package. A refused listen often ends the test binary, so after
// a lease for one test the next run would only fail at the next test.
func (d *Driver) leaseFor(o Outcome) string {
	if fspath.Within(o.Dir, d.repo) {
		return "./..."
	}
	return o.Package
}

// leasesOf returns the leases of one package: whether the whole package has a lease, which single tests have one, and
// the indexes of the entries that name a test that the package lacks.
func (p *plan) leasesOf(dir, importPath string) (whole bool, tests []string, lacking []int) {
	for i, entry := range p.Leases {
		pattern, test, single := strings.Cut(entry, "::")
		switch {
		case !matches(pattern, p.Repo, dir, importPath):
		case !single:
			whole = true
		case declares(dir, test):
			if !slices.Contains(tests, test) {
				tests = append(tests, test)
			}
		case !strings.Contains(pattern, "..."):
			lacking = append(lacking, i)
		}
	}
	if whole {
		tests = nil
	}
	return whole, tests, lacking
}

// declares reports whether a package has a test. It reads the sources, because build tags may keep a test out of the
// binary.
func declares(dir, test string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !strings.HasSuffix(entry.Name(), "_test.go") {
			return false
		}
		source, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		found, _ := regexp.Match(`(?m)(^|;)\s*func\s+`+test+`\s*\(`, source)
		return found
	})
}

func declaredBelow(dir, test string) bool {
	entries, _ := os.ReadDir(dir)
	return declares(dir, test) || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return entry.IsDir() && entry.Name()[0] != '.' && declaredBelow(filepath.Join(dir, entry.Name()), test)
	})
}
