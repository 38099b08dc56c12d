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

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// AllModules stands for every module in the repo that has tests. It must be the only entry of Options.Modules.
const AllModules = "all"

// usesModules reports whether Options.Modules applies. Packages on the command line win over it.
func (d *Driver) usesModules() bool { return len(d.Modules) > 0 && len(d.args.packages) == 0 }

// moduleDirs returns the directories in which go test runs. usual is the one without Options.Modules.
func (d *Driver) moduleDirs(usual string) (dirs []string, err error) {
	switch {
	case !d.usesModules():
		return []string{usual}, nil
	case d.Modules[0] == AllModules:
		dirs = modulesWithTests(d.repo)
	default:
		if dirs, err = d.listedModules(); err != nil {
			return nil, err
		}
	}
	if len(dirs) == 0 {
		return nil, keyerr.At(fmt.Errorf("no Go module in %s has a test file", d.repo), "modules")
	}
	if len(dirs) > 1 && filepath.IsAbs(d.args.coverProfile) {
		const advice = "give a relative name, and each module writes that file in its own folder"
		return nil, keyerr.At(fmt.Errorf("each module would overwrite %s; %s", d.args.coverProfile, advice), "modules")
	}
	return dirs, nil
}

func (d *Driver) listedModules() (dirs []string, _ error) {
	var errs []error
	for i, entry := range d.Modules {
		dir := fspath.Resolve(fspath.Abs(d.repo, entry))
		errs = append(errs, keyerr.At(checkModule(dir), "modules", strconv.Itoa(i)))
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

// noteModulesLeftOut names the nested modules, which ./... passes over in silence.
func (d *Driver) noteModulesLeftOut() {
	first := d.targets[0]
	if len(d.Modules)+len(d.args.packages) > 0 || len(d.Packages) > 0 && !slices.Contains(d.Packages, "./...") {
		return
	}
	var names []string
	for _, dir := range modulesWithTests(first.dir) {
		if name := folderPattern(first.dir, dir); !slices.Contains(first.packages, name+"/...") {
			names = append(names, name)
		}
	}
	const most = 10
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	if len(names) > 0 {
		d.box.Spec.Notice("modules left out: " + strings.Join(names, ", ") + "; to test them, set test.modules to all")
	}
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
