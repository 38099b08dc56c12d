package safetest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// goRunner runs go test, which starts each test binary through the wrapper.
type goRunner struct {
	*run
	args goArgs
	vars environ.Vars
	tool string
	env  struct{ GOROOT, GOMOD, GOWORK, GOMODCACHE string }
	// main and replacements are the modules whose sources tests may read.
	main, replacements []module
}

func (g *goRunner) find(ctx context.Context) (err error) {
	if g.args, err = parseGoArgs(g.Args); err != nil {
		return g.configErrors(err)
	}
	switch dir, err := fspath.WorkDir(cmp.Or(g.Dir, g.Repo)); {
	case err != nil:
		return g.configErrors(err)
	case len(g.args.packages) > 0:
		g.dir = dir
	case len(g.Packages) == 0 && moduleTop(g.Repo) == "":
		g.dir = cmp.Or(moduleTop(dir), g.Repo)
	}
	if g.vars, err = g.goEnv(); err != nil {
		return g.setupError("root", err)
	}
	chosen := os.Getenv("UNIT_GO")
	if chosen != "" {
		delete(g.vars, "GOROOT")
		g.vars["GOTOOLCHAIN"] = "local"
	}
	here, _ := os.Getwd()
	if g.tool, err = fspath.LookPath(cmp.Or(chosen, "go"), os.Getenv("PATH"), here); err != nil && chosen != "" {
		return g.configErrors(fmt.Errorf("UNIT_GO: %w", err))
	} else if err != nil {
		return g.setupError("go", fmt.Errorf("%w; install Go, or name it in UNIT_GO", err))
	}

	// This one call has the real home: go may be a version manager's shim.
	vars, caller := maps.Clone(g.vars), environ.Caller()
	for _, name := range strings.Fields("HOME USERPROFILE APPDATA LOCALAPPDATA XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR") {
		if delete(vars, name); caller[name] != "" {
			vars[name] = caller[name]
		}
	}
	out, err := g.ask(ctx, vars, "env", "-json", "GOROOT", "GOMOD", "GOWORK", "GOMODCACHE")
	if err == nil {
		err = json.Unmarshal(out, &g.env)
	}
	if err != nil {
		if strings.Contains(err.Error(), "toolchain") {
			err = fmt.Errorf("%w\nTests never download. To fetch the toolchain, run in %s:  go version", err, g.dir)
		}
		return g.setupError("go", err)
	}
	// That call has chosen the toolchain.
	if g.tool, err = fspath.LookPath("go", filepath.Join(g.env.GOROOT, "bin"), here); err != nil {
		return g.setupError("go", fmt.Errorf("%s: %w", g.env.GOROOT, err))
	}
	g.vars["GOROOT"], g.vars["GOTOOLCHAIN"] = g.env.GOROOT, "local"
	if g.env.GOMOD == os.DevNull && !filepath.IsAbs(g.env.GOWORK) && len(g.args.packages)+len(g.Packages) == 0 {
		return g.configErrors(fmt.Errorf("there is no go.mod in %s or above; for another runner, name an entry of test.suites", g.dir))
	}
	g.main, g.replacements = readModules(g.env.GOMOD, g.env.GOWORK)
	return g.checkLeases()
}

func (g *goRunner) ask(ctx context.Context, vars environ.Vars, args ...string) ([]byte, error) {
	return command.Output(ctx, g.Runner, command.Cmd{
		Args: append([]string{g.tool}, args...), Dir: g.dir, Env: vars.List(), Tag: uint64(g.root.Tag), Hold: g.root.Hold,
	})
}

func (g *goRunner) prepare(ctx context.Context) error {
	main, replacements := g.main, g.replacements
	work := groundwork{path: []string{filepath.Join(g.env.GOROOT, "bin")}}
	for _, m := range slices.Concat(main, replacements) {
		work.sources = append(work.sources, m.Dir)
	}
	if filepath.IsAbs(g.env.GOWORK) {
		work.sources = append(work.sources, g.env.GOWORK, g.env.GOWORK+".sum", filepath.Join(filepath.Dir(g.env.GOWORK), "vendor"))
	}
	modules := slices.Concat(main, replacements, []module{{"std", fspath.Resolve(filepath.Join(g.env.GOROOT, "src"))}})
	// Debian keeps the sources elsewhere, behind links.
	for _, part := range []string{".", "src", "lib", "api", "misc", "test"} {
		work.readable = append(work.readable, filepath.Join(g.env.GOROOT, part))
	}
	if filepath.IsAbs(g.env.GOMODCACHE) {
		work.readable, modules = append(work.readable, g.env.GOMODCACHE), append(modules, module{"", fspath.Resolve(g.env.GOMODCACHE)})
	}
	if _, err := g.makePlan(ctx, work); err != nil {
		return err
	}
	g.plan.Modules, g.plan.Leases = modules, g.Lease
	g.plan.Widened = len(main)+len(replacements) > 1 || len(g.Sources)+len(g.Allow.Read)+len(g.Allow.Write) > 0
	g.plan.KeepPassed, g.plan.KeepFailed = root.Keep(false), root.Keep(true)

	bin, planFile := filepath.Join(g.root.Path, "bin"), filepath.Join(g.root.Path, "plan")
	g.vars.Prepend(bin)
	g.vars[planVariable] = planFile
	return g.setupError("root", errors.Join(
		save(planFile, g.plan), os.Mkdir(filepath.Join(g.root.Path, outcomeFolder), 0o700), os.Mkdir(bin, 0o700), linkWrapper(bin),
	))
}

// linkWrapper gives this binary a name on go's PATH: its own path may differ
// from run to run, and the words of -exec are part of the cache key.
func linkWrapper(bin string) error {
	link := filepath.Join(bin, wrapperName)
	if runtime.GOOS == "windows" {
		return copySelf(link + ".exe")
	}
	self, err := reexec.Self()
	if err != nil {
		return err
	}
	return os.Symlink(strings.Replace(self, "/proc/self/", "/proc/"+strconv.Itoa(os.Getpid())+"/", 1), link)
}

// packages are those to add to the user's arguments.
func (g *goRunner) packages() []string {
	if len(g.args.packages) > 0 {
		return nil
	}
	all := len(g.Packages) == 0 || slices.Equal(g.Packages, []string{"./..."})
	if !all {
		return g.Packages
	}
	// In a workspace, go refuses ./... from a folder that is in no module.
	var below []string
	for _, m := range g.main {
		if fspath.Within(g.dir, m.Dir) {
			return []string{"./..."}
		}
		if rel, _ := filepath.Rel(g.dir, m.Dir); fspath.Below(m.Dir, g.dir) {
			below = append(below, "./"+filepath.ToSlash(rel)+"/...")
		}
	}
	if len(below) == 0 {
		return []string{"./..."}
	}
	return below
}

func (g *goRunner) test(ctx context.Context) ([]outcome, error) {
	key, err := g.cacheKey()
	if err != nil {
		return nil, g.setupError("test", err)
	}
	exec := "-exec=" + wrapperName + " " + reexec.Flag(wrapperRole) + " " + key
	_, err = g.supervise(ctx, command.Cmd{Args: slices.Concat([]string{g.tool, "test", exec}, g.packages(), g.Args), Env: g.vars.List()})
	outcomes, unread := g.outcomes()
	if errors.As(err, new(*harness.SuiteError)) {
		err = cmp.Or(g.missingModule(ctx), err)
	}
	return outcomes, errors.Join(err, g.setupError("test", unread))
}

func (g *goRunner) outcomes() (all []outcome, _ error) {
	dir := filepath.Join(g.root.Path, outcomeFolder)
	entries, err := os.ReadDir(dir)
	room := maxViolations
	for _, entry := range entries {
		var o outcome
		err = errors.Join(err, load(filepath.Join(dir, entry.Name()), &o))
		o.trim(max(room, 5)) // a flood in one package must not hide another
		all, room = append(all, o), room-len(o.Violations)
	}
	return all, err
}

// missingModule tells a run that failed for want of a download from one whose tests failed.
func (g *goRunner) missingModule(ctx context.Context) error {
	_, err := g.ask(ctx, g.vars, slices.Concat([]string{"list", "-deps", "-test", "-f={{if false}}{{end}}"}, g.args.loading, g.packages(), g.args.packages)...)
	if err == nil || !strings.Contains(err.Error(), "GOPROXY=off") {
		return nil
	}
	return g.setupError("modules", fmt.Errorf("a module is not in the module cache, and tests never download; run in %s:  go mod download", g.dir))
}
