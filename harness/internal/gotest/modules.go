package gotest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// module is a Go module, or another directory of packages. Dir is free of symlinks.
type module struct{ Path, Dir string }

// moduleTop returns the directory of the module that holds dir, or else that of the workspace. It returns "" if there
// is neither.
func moduleTop(dir string) string {
	return cmp.Or(fspath.Upward(dir, "go.mod"), fspath.Upward(dir, "go.work"))
}

// readModules returns the main modules, and the directories that replace others.
// What cannot be read is left for go to report.
func readModules(gomod, gowork string) (main, replacements []module) {
	replace := func(file string, lines []*modfile.Replace) {
		for _, r := range lines {
			if r.New.Version == "" {
				dir := fspath.Resolve(fspath.Abs(filepath.Dir(file), r.New.Path))
				replacements = append(replacements, module{r.Old.Path, dir})
			}
		}
	}
	files := []string{gomod}
	if data, err := os.ReadFile(gowork); err == nil {
		if work, err := modfile.ParseWork(gowork, data, nil); err == nil {
			files = nil
			for _, use := range work.Use {
				files = append(files, fspath.Abs(fspath.Abs(filepath.Dir(gowork), use.Path), "go.mod"))
			}
			replace(gowork, work.Replace)
		}
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil || len(data) == 0 {
			continue
		}
		dir, _ := filepath.Split(file)
		dir = fspath.Resolve(dir)
		main = append(main, module{modfile.ModulePath(data), dir})
		replace(filepath.Join(dir, "go.mod"), replacementsIn(data))
	}
	return main, replacements
}

// replacementsIn returns the replace directives of a go.mod. It parses only those, so that a directive from a newer
// version of Go causes no error.
func replacementsIn(gomod []byte) (found []*modfile.Replace) {
	parsed, err := modfile.ParseLax("go.mod", gomod, nil)
	if err != nil {
		return nil
	}
	var text strings.Builder
	for _, statement := range parsed.Syntax.Stmt {
		switch s := statement.(type) {
		case *modfile.Line:
			if s.Token[0] == "replace" {
				text.WriteString(strings.Join(s.Token, " ") + "\n")
			}
		case *modfile.LineBlock:
			for i := 0; s.Token[0] == "replace" && i < len(s.Line); i++ {
				text.WriteString("replace " + strings.Join(s.Line[i].Token, " ") + "\n")
			}
		}
	}
	anyVersion := func(_, version string) (string, error) { return version, nil }
	if parsed, err = modfile.Parse("go.mod", []byte(text.String()), anyVersion); err != nil {
		return nil
	}
	return parsed.Replace
}

// locate returns the import path of the package in dir, and the module that holds it.
func locate(modules []module, dir string) (importPath string, holder module) {
	for _, m := range modules {
		if fspath.Within(dir, m.Dir) && len(m.Dir) > len(holder.Dir) {
			holder = m
		}
	}
	if holder.Dir == "" {
		return filepath.ToSlash(dir), module{Dir: dir}
	}
	rel, _ := filepath.Rel(holder.Dir, dir)
	if holder.Path == "std" {
		return filepath.ToSlash(rel), holder
	}
	importPath = path.Join(holder.Path, filepath.ToSlash(rel))
	if name, rest, cached := strings.Cut(importPath, "@"); cached {
		_, rest, _ = strings.Cut(rest, "/")
		importPath = path.Join(name, rest)
	}
	return importPath, holder
}

// matches reports whether a go package pattern, relative to repo, covers a package.
func matches(pattern, repo, dir, importPath string) bool {
	subject := importPath
	if modfile.IsDirectoryPath(pattern) {
		top, _, _ := strings.Cut(filepath.ToSlash(pattern), "...")
		wildcard := pattern[len(top):]
		if wildcard != "" {
			cut := strings.LastIndexByte(top, '/')
			top, wildcard = top[:cut], pattern[cut:]
		}
		rest, within := strings.CutPrefix(dir, fspath.Resolve(fspath.Abs(repo, top)))
		if !within {
			return false
		}
		pattern, subject = filepath.ToSlash(wildcard), filepath.ToSlash(rest)
	}
	expression := regexp.QuoteMeta(pattern)
	if start, ok := strings.CutSuffix(expression, `/\.\.\.`); ok {
		expression = start + "(/.*)?"
	}
	matched, _ := regexp.MatchString("^"+strings.ReplaceAll(expression, `\.\.\.`, ".*")+"$", subject)
	return matched || pattern == "all"
}

// AllModules stands for every module in the repo that has tests. It must be the only entry of Options.Modules.
const AllModules = "all"

// A goRun says where go test runs, and on what.
type goRun struct {
	dir string
	// packages are from the command line. Without any, the configuration decides.
	packages []string
	// ofModules is set if the run is for one of Options.Modules.
	ofModules bool
}

// planRuns returns the runs of go test. Without Options.Modules there is one run, in the directory usual.
func (d *Driver) planRuns(usual string) (runs []goRun, err error) {
	given := d.args.packages
	if len(d.Modules) == 0 || len(given) > 0 && !slices.ContainsFunc(given, isTreePattern) {
		return []goRun{{dir: usual, packages: given}}, nil
	}
	var dirs []string
	if d.Modules[0] == AllModules {
		dirs = modulesWithTests(d.repo)
	} else if dirs, err = d.listedModules(); err != nil {
		return nil, err
	}
	if len(given) > 0 {
		runs = splitPatterns(usual, given, dirs)
	} else {
		for _, dir := range dirs {
			runs = append(runs, goRun{dir: dir, ofModules: true})
		}
	}
	if len(runs) == 0 {
		return nil, keyerr.At(fmt.Errorf("no Go module in %s has a test file", d.repo), "modules")
	}
	if len(runs) > 1 && filepath.IsAbs(d.args.coverProfile) {
		const advice = "give a relative name, and each module writes that file in its own folder"
		return nil, keyerr.At(fmt.Errorf("each module would overwrite %s; %s", d.args.coverProfile, advice), "modules")
	}
	return runs, nil
}

func (d *Driver) listedModules() (dirs []string, _ error) {
	var errs []error
	for i, entry := range d.Modules {
		dir := fspath.Resolve(fspath.Abs(d.repo, entry))
		err := checkModule(dir)
		if checkout := d.box.Checkout(); !fspath.Within(dir, checkout) {
			err = fmt.Errorf("%s is outside the checkout, %s; run its tests from there", dir, checkout)
		}
		errs = append(errs, keyerr.At(err, "modules", strconv.Itoa(i)))
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, errors.Join(errs...)
}

func checkModule(dir string) error {
	file := filepath.Join(dir, "go.mod")
	data, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("%w; name a folder that holds a go.mod", err)
	}
	if modfile.ModulePath(data) == "" {
		return fmt.Errorf("%s names no module", file)
	}
	return nil
}

// HasTests reports whether a directory holds a test file of a Go module.
func HasTests(dir string) bool { return len(modulesWithTests(dir)) > 0 }

// modulesWithTests lists the modules below top that have a test file, and top itself if it has one and lies in a
// module. It skips the directories that ./... skips, and node_modules.
func modulesWithTests(top string) (dirs []string) {
	var walk func(dir, holder string)
	walk = func(dir, holder string) {
		entries, _ := os.ReadDir(dir) // go reports a directory that it cannot read
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "go.mod" && !e.IsDir() }) {
			holder = dir
		}
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name[0] == '.', name[0] == '_', name == "testdata", name == "vendor", name == "node_modules":
			case entry.IsDir():
				walk(filepath.Join(dir, name), holder)
			case strings.HasSuffix(name, "_test.go") && holder != "" && !slices.Contains(dirs, holder):
				dirs = append(dirs, holder)
			}
		}
	}
	if fspath.Upward(top, "go.mod") != "" {
		walk(top, top)
	} else {
		walk(top, "")
	}
	slices.Sort(dirs)
	return dirs
}

// addModules appends the modules that are not in the list yet.
func addModules(list, more []module) []module {
	for _, m := range more {
		if !slices.Contains(list, m) {
			list = append(list, m)
		}
	}
	return list
}
