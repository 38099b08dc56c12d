package gotest

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/event"

	"github.com/scratchkit/scratchkit/harness/command"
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
			below = append(below, folderPattern(t.dir, m.Dir)+"/...")
		}
	}
	if len(below) == 0 {
		return all
	}
	return below
}

// folderPattern spells a directory at or below top as go's patterns do.
func folderPattern(top, dir string) string {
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
