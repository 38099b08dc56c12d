package gotest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// A target is one run of go test. Each module may select another toolchain, and another workspace.
type target struct {
	box *sandbox.Sandbox
	// tool is the go command, which runs in dir with vars.
	tool, dir string
	vars      environ.Vars
	goEnv     struct{ GOROOT, GOMOD, GOWORK, GOMODCACHE, GOOS, GOARCH string }
	// packages come before the user's flags.
	packages           []string
	main, replacements []module
	// overlay holds the flag that hooks the standard library, at level hook.
	overlay []string
}

func (d *Driver) newTarget(ctx context.Context, run goRun, vars environ.Vars) (*target, error) {
	dir := run.dir
	t := &target{box: d.box, dir: dir, vars: maps.Clone(vars)}
	if err := t.findGo(ctx, d.Go); err != nil {
		return nil, event.During("go", err)
	}
	if t.goEnv.GOMOD == os.DevNull && !filepath.IsAbs(t.goEnv.GOWORK) && len(d.args.packages)+len(d.Packages) == 0 {
		advice := "for another runner, name an entry of test.suites"
		if len(modulesWithTests(dir)) > 0 {
			advice = "to test the modules below it, set test.modules to all"
		}
		return nil, keyerr.At(fmt.Errorf("there is no go.mod in %s or above; %s", dir, advice))
	}
	t.main, t.replacements = readModules(t.goEnv.GOMOD, t.goEnv.GOWORK)
	isOwn := func(m module) bool { return m.Dir == moduleTop(dir) }
	mayLeave := run.ofModules || vars["GOWORK"] == "" && toolchain.InForeignWorkspace(dir)
	if mayLeave && filepath.IsAbs(t.goEnv.GOWORK) && len(t.main) > 0 && !slices.ContainsFunc(t.main, isOwn) {
		// go refuses to work in a module that the go.work above it does not list.
		alone := maps.Clone(vars)
		alone["GOWORK"] = "off"
		return d.newTarget(ctx, run, alone)
	}
	switch {
	case len(run.packages) > 0:
		t.packages = run.packages
	case dir == d.repo && len(d.Packages) > 0 && !slices.Equal(d.Packages, []string{"./..."}):
		t.packages = d.Packages
	default:
		t.packages = t.allPackages()
	}
	return t, nil
}

// allPackages returns the patterns for all packages in dir and below.
func (t *target) allPackages() []string {
	all := []string{"./..."}
	// In a workspace, go refuses ./... from a directory that is in no module.
	var below []string
	for _, m := range t.main {
		if fspath.Within(t.dir, m.Dir) {
			return all
		}
		if fspath.Below(m.Dir, t.dir) {
			below = append(below, dirPattern(t.dir, m.Dir)+"/...")
		}
	}
	if len(below) == 0 {
		return all
	}
	return below
}

// dirPattern returns the go package pattern for a directory at or below top.
func dirPattern(top, dir string) string {
	if dir == top {
		return "."
	}
	rel, _ := filepath.Rel(top, dir)
	return "./" + filepath.ToSlash(rel)
}

// goCommand returns a command of the go tool.
func (t *target) goCommand(vars environ.Vars, args ...string) command.Cmd {
	cmd := t.box.Unguarded(append([]string{t.tool}, args...))
	cmd.Dir, cmd.Env = t.dir, vars.List()
	return cmd
}

// findGo sets tool to the go command of the toolchain that the module selects, and fills in goEnv.
// chosen is Options.Go.
func (t *target) findGo(ctx context.Context, chosen string) (err error) {
	setting := "Go"
	if chosen == "" {
		chosen, setting = os.Getenv("UNIT_GO"), "UNIT_GO"
	}
	if chosen != "" {
		delete(t.vars, "GOROOT")
		t.vars["GOTOOLCHAIN"] = "local"
	}
	here, _ := os.Getwd()
	t.tool, err = fspath.LookPath(cmp.Or(chosen, "go"), os.Getenv("PATH"), here)
	if err != nil && chosen != "" {
		return keyerr.At(fmt.Errorf("%s: %w", setting, err))
	} else if err != nil {
		return fmt.Errorf("%w; install Go, or name it in UNIT_GO", err)
	}
	if err := t.readGoEnv(ctx); err != nil {
		return err
	}
	// go env has selected the toolchain. Later calls use it directly.
	if t.tool, err = fspath.LookPath("go", filepath.Join(t.goEnv.GOROOT, "bin"), here); err != nil {
		return fmt.Errorf("%s: %w", t.goEnv.GOROOT, err)
	}
	t.vars["GOROOT"], t.vars["GOTOOLCHAIN"] = t.goEnv.GOROOT, "local"
	return nil
}

// readGoEnv runs go env. Only this call has the real home, because go may be a version manager's script.
func (t *target) readGoEnv(ctx context.Context) error {
	vars, caller := maps.Clone(t.vars), environ.Caller()
	for _, name := range toolchain.ShimVariables() {
		delete(vars, name)
		if caller[name] != "" {
			vars[name] = caller[name]
		}
	}
	cmd := t.goCommand(vars, "env", "-json", "GOROOT", "GOMOD", "GOWORK", "GOMODCACHE", "GOOS", "GOARCH")
	cmd.Detached = true // it ends at once, and a supervisor would take as long to start
	out, err := command.Output(ctx, t.box.Spec.Runner, cmd)
	if err == nil {
		err = json.Unmarshal(out, &t.goEnv)
	}
	if err != nil && strings.Contains(err.Error(), "toolchain") {
		return fmt.Errorf("%w\nTests never download. To fetch the toolchain, run in %s:  go version", err, t.dir)
	}
	return err
}

// isTreePattern reports whether a pattern stands for a directory and everything below it, as ./... does.
func isTreePattern(pattern string) bool {
	top, wild := strings.CutSuffix(filepath.ToSlash(pattern), "/...")
	return wild && modfile.IsDirectoryPath(top) && !strings.Contains(top, "...")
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

// modulesBelow lists the modules with tests that lie below a pattern with a wildcard, and that go skips.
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
	// Unlike a directory, an import path matches in every module of a workspace.
	return slices.DeleteFunc(dirs, func(found string) bool {
		return slices.ContainsFunc(t.main, func(m module) bool { return m.Dir == found })
	})
}

// tests reports whether the target covers all of the module in dir.
func (t *target) tests(dir string) bool {
	return t.dir == dir || slices.Contains(t.packages, dirPattern(t.dir, dir)+"/...")
}

// noteModulesLeftOut names the nested modules that go silently skips for these patterns. dir is the directory to which
// the patterns are relative.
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
			name := dirPattern(dir, found)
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
