package gotest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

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

// planRuns returns the runs of go test. usual is the directory of the only one without Options.Modules.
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
// module. It skips the folders that ./... skips, and node_modules.
func modulesWithTests(top string) (dirs []string) {
	var walk func(dir, holder string)
	walk = func(dir, holder string) {
		entries, _ := os.ReadDir(dir) // go reports a folder that it cannot read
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
