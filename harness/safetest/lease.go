package safetest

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

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

func (g *goRunner) checkLeases() error {
	var faults []error
	for i, entry := range g.Lease {
		pattern, test, single := strings.Cut(entry, "::")
		folder, wild := strings.CutSuffix(pattern, "/...")
		var err error
		switch dir := fspath.Resolve(fspath.Abs(g.Repo, folder)); {
		case strings.Contains(folder, "..."):
		case !modfile.IsDirectoryPath(pattern):
			if folder != "all" && fspath.Exists(dir) && !g.isImportPath(folder) {
				err = fmt.Errorf("go takes %s for an import path; for the folder, write ./%[1]s", pattern)
			}
		case !fspath.Exists(dir):
			err = fmt.Errorf("there is no folder %s in %s", folder, g.Repo)
		case wild && single && !declaredBelow(dir, test):
			err = fmt.Errorf("no package in %s has a test %s", pattern, test)
		}
		faults = append(faults, keyerr.At(err, "lease", strconv.Itoa(i)))
	}
	return g.configErrors(errors.Join(faults...))
}

// isImportPath reports whether a path lies in a main module or a replacement.
func (g *goRunner) isImportPath(path string) bool {
	return slices.ContainsFunc(slices.Concat(g.main, g.replacements), func(m module) bool {
		return m.Path == "std" || strings.HasPrefix(path+"/", m.Path+"/") || strings.HasPrefix(m.Path, path+"/")
	})
}

func (g *goRunner) lease(o outcome, v guard.Violation) string {
	pattern := o.Package
	if rel, _ := filepath.Rel(g.Repo, o.Dir); fspath.Within(o.Dir, g.Repo) {
		pattern = strings.TrimSuffix("./"+filepath.ToSlash(rel), "/.")
	}
	if testKind(v.Test) == "" || v.Test == "TestMain" {
		return pattern
	}
	return pattern + "::" + v.Test
}

// leasesOf reads the spec's leases for one package: whether all of it has one,
// which tests do, and which entries name a test that it lacks.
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

// declares looks in the sources, not the binary, which may lack a test by its build tags alone.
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
