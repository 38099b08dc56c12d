package gotest

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// isTreePattern reports whether a pattern stands for a folder and all below it, as ./... does.
func isTreePattern(pattern string) bool {
	folder, wild := strings.CutSuffix(filepath.ToSlash(pattern), "/...")
	return wild && modfile.IsDirectoryPath(folder) && !strings.Contains(folder, "...")
}

// patternTop returns the part of a pattern that comes before the first element with a wildcard.
func patternTop(pattern string) string {
	before, _, _ := strings.Cut(filepath.ToSlash(pattern), "...")
	return path.Dir(before)
}

// splitPatterns returns the runs for patterns that were given in dir. go stops at a nested go.mod, so each of the
// modules that lies below a tree pattern gets a run of its own.
func splitPatterns(dir string, patterns, modules []string) (runs []goRun) {
	var kept, nested []string
	for _, pattern := range patterns {
		top, covers := fspath.Resolve(fspath.Abs(dir, patternTop(pattern))), false
		for _, m := range modules {
			isOwn := m == top && (m == dir || m == moduleTop(dir)) // go covers that one itself
			if isTreePattern(pattern) && fspath.Within(m, top) && !isOwn {
				covers, nested = true, append(nested, m)
			}
		}
		// go fails on a pattern that matches nothing in its own module.
		if !covers || !slices.Contains(nested, top) && slices.Contains(modulesWithTests(top), top) {
			kept = append(kept, pattern)
		}
	}
	if len(kept) > 0 {
		runs = append(runs, goRun{dir: dir, packages: kept, ofModules: slices.Contains(modules, moduleTop(dir))})
	}
	for _, m := range modules {
		if slices.Contains(nested, m) {
			runs = append(runs, goRun{dir: m, packages: []string{"./..."}, ofModules: true})
		}
	}
	return runs
}

// modulesBelow lists the modules with tests that lie below a pattern with a wildcard, and that go passes over.
func (t *target) modulesBelow(dir, pattern string) (dirs []string) {
	if !strings.Contains(pattern, "...") {
		return nil
	}
	if modfile.IsDirectoryPath(pattern) {
		top := fspath.Resolve(fspath.Abs(dir, patternTop(pattern)))
		return slices.DeleteFunc(modulesWithTests(top), func(found string) bool { return found == top })
	}
	for _, m := range t.main {
		if rest, ok := strings.CutPrefix(patternTop(pattern)+"/", m.Path+"/"); ok {
			dirs = append(dirs, t.modulesBelow(m.Dir, "./"+rest+"...")...)
		}
	}
	// Unlike a folder, an import path matches in every module of a workspace.
	return slices.DeleteFunc(dirs, func(found string) bool {
		return slices.ContainsFunc(t.main, func(m module) bool { return m.Dir == found })
	})
}

// tests reports whether the target covers all of the module in dir.
func (t *target) tests(dir string) bool {
	return t.dir == dir || slices.Contains(t.packages, folderPattern(t.dir, dir)+"/...")
}

// noteModulesLeftOut names the nested modules that the patterns pass over in silence. dir is where they start.
func (d *Driver) noteModulesLeftOut(dir string) {
	patterns := d.args.packages
	switch {
	case len(patterns) > 0:
	case len(d.Modules) > 0:
		return // the user has chosen
	case len(d.Packages) > 0:
		patterns = d.Packages
	default:
		patterns = []string{"./..."}
	}
	var names []string
	for _, pattern := range patterns {
		for _, found := range d.targets[0].modulesBelow(dir, pattern) {
			name := folderPattern(dir, found)
			tested := slices.ContainsFunc(d.targets, func(t *target) bool { return t.tests(found) })
			if !tested && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	const most = 10
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	advice := "set test.modules to all"
	if len(d.Modules) > 0 {
		advice = "have them in test.modules, and name their folders with ./..."
	}
	if len(names) > 0 {
		d.box.Spec.Progress.Notice("modules left out: " + strings.Join(names, ", ") + "; to test them, " + advice)
	}
}
