// Package gotest drives go test in a sandbox.
//
// The go command runs unguarded and offline. Its -exec flag names the wrapper, a copy of the running binary that runs
// each test binary under the guard, in a cell of its own. The [Driver] leaves a plan in the root for the wrappers, and
// each wrapper leaves an [Outcome] there for the Driver.
//
// It may import command, guard, and the packages in sandbox, enforce, event, process and files. It may not import the
// packages in stack.
package gotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/hook"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/overlay"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/files/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/process/reexec/early"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/binaries"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/shim"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// Options holds the settings that only go test has. They are as in safetest.Spec.
type Options struct {
	Go, Dir                        string
	Packages, Modules, Args, Lease []string
	// Runner starts go test.
	Runner command.Runner
	// Needs is set if each package borrows a stack, which [Driver.Lend] must then serve.
	Needs bool
}

// Driver prepares the runs of go test, one for each module, and reads what their packages did.
type Driver struct {
	Options
	box  *sandbox.Sandbox
	repo string
	args goArgs
	// targets has one entry for each run of go test.
	targets []*target
	// main and replacements are the modules of all targets. Tests may read their sources.
	main, replacements []module
	// coverageDir holds the [Coverage] of cached passes.
	coverageDir string
	// token is what the passes of tests with needs depend on. See [Driver.DistrustPasses].
	token string
	// summaries holds go's summary line for each package so far.
	summaries []summary
}

// plan is what every wrapper of a run needs.
type plan struct {
	// Cell is the cell that the sandbox built. Each wrapper uses a copy.
	Cell    sandbox.Cell
	Repo    string
	Modules []module
	Leases  []string
	// ReadsBeyondModule is set if the spec lets tests use files outside their module.
	ReadsBeyondModule bool
	Keep              root.Keep
	// CoverageDir is empty if no pass may be cached.
	CoverageDir string
	Pass        []string
	Needs       bool
	// NeedsVersion is here only to be part of the cache key.
	NeedsVersion string
	// Race is set if the tests are built with the race detector.
	Race bool
}

// New finds the go command and the modules. The sandbox must have its root.
func New(ctx context.Context, box *sandbox.Sandbox, o Options) (_ *Driver, err error) {
	d := &Driver{Options: o, box: box, repo: box.Spec.Repo}
	if d.args, err = parseGoArgs(o.Args); err != nil {
		return nil, keyerr.At(err)
	}
	dir, err := d.chooseDir()
	if err != nil {
		return nil, keyerr.At(err)
	}
	runs, err := d.planRuns(dir)
	if err != nil {
		return nil, err
	}
	vars, err := d.buildEnv()
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		t, err := d.newTarget(ctx, run, vars)
		if err != nil {
			return nil, err
		}
		if err := d.hook(ctx, t); err != nil {
			return nil, err
		}
		d.targets = append(d.targets, t)
		d.main, d.replacements = addModules(d.main, t.main), addModules(d.replacements, t.replacements)
	}
	d.noteModulesLeftOut(dir)
	// go does not name the package of a list of files, so its coverage could not be found again.
	if !slices.ContainsFunc(d.targets[0].packages, func(p string) bool { return strings.HasSuffix(p, ".go") }) {
		cache, err := box.OpenCache(ctx, root.Toolchains, "go-passes")
		if err != nil {
			return nil, err
		}
		d.coverageDir = cache.Path
	}
	return d, d.checkLeases()
}

// chooseDir returns the directory in which go runs.
func (d *Driver) chooseDir() (string, error) {
	dir, err := fspath.WorkDir(cmp.Or(d.Dir, d.repo))
	switch {
	case err != nil, len(d.args.packages) > 0:
		return dir, err
	case len(d.Packages) == 0 && moduleTop(d.repo) == "":
		return cmp.Or(moduleTop(dir), d.repo), nil
	}
	return d.repo, nil
}

// Additions returns what Go tests need in the sandbox. A test that starts go gets the toolchain of the first target.
func (d *Driver) Additions() sandbox.Additions {
	first := d.targets[0]
	add := sandbox.Additions{Path: []string{filepath.Join(first.goEnv.GOROOT, "bin")}, RecordFiles: true}
	add.Go = &toolchain.GoInstall{
		Program: first.tool, GOROOT: first.goEnv.GOROOT, GOMODCACHE: first.goEnv.GOMODCACHE,
		GOCACHE: first.vars["GOCACHE"],
	}
	for _, m := range slices.Concat(d.main, d.replacements) {
		add.Sources = append(add.Sources, m.Dir)
	}
	for _, t := range d.targets {
		if work := t.goEnv.GOWORK; filepath.IsAbs(work) {
			add.Sources = append(add.Sources, work, work+".sum", filepath.Join(filepath.Dir(work), "vendor"))
		}
		if t.vars["GOROOT"] != t.goEnv.GOROOT {
			add.Ordinary = append(add.Ordinary, t.vars["GOROOT"])
		}
		if slices.Contains(add.Ordinary, filepath.Clean(t.goEnv.GOROOT)) {
			continue
		}
		// Each part is named, because Debian's GOROOT holds symlinks to directories outside it.
		for _, part := range []string{".", "src", "lib", "api", "misc", "test"} {
			add.Ordinary = append(add.Ordinary, filepath.Join(t.goEnv.GOROOT, part))
		}
	}
	if filepath.IsAbs(first.goEnv.GOMODCACHE) {
		add.Ordinary = append(add.Ordinary, first.goEnv.GOMODCACHE)
	}
	return add
}

// modules lists every place that a tested package can come from.
func (d *Driver) modules() []module {
	goEnv := d.targets[0].goEnv
	std := module{"std", fspath.Resolve(filepath.Join(goEnv.GOROOT, "src"))}
	all := slices.Concat(d.main, d.replacements, []module{std})
	if filepath.IsAbs(goEnv.GOMODCACHE) {
		all = append(all, module{"", fspath.Resolve(goEnv.GOMODCACHE)})
	}
	return all
}

// Commands writes the plan and returns the go test commands, to be run in turn. The sandbox must be built.
// store may be nil.
//
// With Options.Needs, a pass is cached for as long as needsVersion stays the same, and never if that is empty.
func (d *Driver) Commands(needsVersion string, store *binaries.Store) (_ []command.Cmd, err error) {
	if d.Needs && needsVersion == "" {
		d.coverageDir = ""
	} else if d.Needs && d.coverageDir != "" {
		if d.token, err = d.readToken(); err != nil {
			return nil, event.During("test", err)
		}
	}
	spec := d.box.Spec
	p := plan{
		Cell: d.box.Cell, Repo: d.repo, Modules: d.modules(), Leases: d.Lease, Keep: spec.Keep,
		CoverageDir: d.coverageDir, Pass: spec.Pass, Needs: d.Needs, NeedsVersion: needsVersion + d.token,
		ReadsBeyondModule: len(d.main)+len(d.replacements) > 1 ||
			len(slices.Concat(spec.Sources, spec.Allow.Read, spec.Allow.Write, spec.Allow.List, spec.Allow.Create)) > 0,
	}
	p.Race = d.args.race || strings.Contains(d.targets[0].vars["GOFLAGS"], "-race")
	key, err := p.cacheKey()
	if err != nil {
		return nil, event.During("test", err)
	}
	bin, planFile := filepath.Join(p.Cell.Root, "bin"), filepath.Join(p.Cell.Root, "plan")
	err = errors.Join(gobfile.Save(planFile, p), os.Mkdir(outcomeDir(p.Cell.Root), 0o700), linkWrapper(bin),
		os.Mkdir(startingDir(p.Cell.Root), 0o700))

	exec := "-exec=" + wrapperName + " " + strings.Join(reexec.Args(wrapperRole), " ") + " " + key
	flags := slices.Delete(slices.Clone(d.Args), d.args.packagesAt, d.args.packagesAt+len(d.args.packages))
	var commands []command.Cmd
	for _, t := range d.targets {
		t.vars.Prepend(bin)
		t.vars[planVariable], t.vars[early.StartingVariable] = planFile, startingDir(p.Cell.Root)
		vars := maps.Clone(t.vars)
		args := slices.Concat([]string{"test", exec}, toolexec(store, vars), t.overlay, t.packages, flags)
		commands = append(commands, t.goCommand(vars, args...))
	}
	return commands, err
}

// toolexec returns the flag that keeps test binaries, if they are kept, and adds what goes with it to go's variables.
func toolexec(store *binaries.Store, vars environ.Vars) []string {
	if store == nil {
		return nil
	}
	// When little has to be built, the go command spends a fifth of its time on garbage collection. This doubles its
	// heap, which is small beside those of the compilers. The store's script hides the setting from them.
	if vars["GOGC"] == "" {
		vars["GOGC"], vars["SCRATCHKIT_OWN_GOGC"] = "300", "1"
	}
	return []string{store.Flag(vars)}
}

// StopsAtFailure reports whether the remaining modules are skipped once a module has failed.
func (d *Driver) StopsAtFailure() bool { return d.args.failFast }

func startingDir(root string) string { return filepath.Join(root, early.StartingDir) }

// StrandedWrapper returns an error if a wrapper exited before it could run its tests. go counts that as a pass if the
// exit code is 0.
func (d *Driver) StrandedWrapper() error {
	return reexec.Stranded(startingDir(d.box.Root.Path), "wrapper of a test binary", false)
}

// linkWrapper gives this binary a fixed name in bin, which is on go's PATH. The binary's own path may differ from run
// to run, and the words of -exec are part of go's cache key.
func linkWrapper(bin string) error {
	if err := os.Mkdir(bin, 0o700); err != nil {
		return err
	}
	link := filepath.Join(bin, wrapperName)
	if runtime.GOOS == "windows" {
		return shim.CopySelf(link + ".exe")
	}
	self, err := reexec.Self()
	if err != nil {
		return err
	}
	return os.Symlink(strings.Replace(self, "/proc/self/", "/proc/"+strconv.Itoa(os.Getpid())+"/", 1), link)
}

// MissingModule returns an error if a module would have to be downloaded, which explains a failed run.
func (d *Driver) MissingModule(ctx context.Context) error {
	// To stamp a main package with its version, go would write to the module cache.
	list := []string{"list", "-buildvcs=false", "-deps", "-test", "-f={{if false}}{{end}}"}
	var errs []error
	for _, t := range d.targets {
		cmd := t.goCommand(t.vars, slices.Concat(list, d.args.loading, t.packages)...)
		_, err := command.Output(ctx, d.box.Spec.Runner, cmd)
		if err != nil && strings.Contains(err.Error(), "GOPROXY=off") {
			const cause = "a module is not in the module cache, and tests never download"
			errs = append(errs, fmt.Errorf("%s; run in %s:  go mod download", cause, t.dir))
		}
	}
	return errors.Join(errs...)
}

// buildEnv builds the environment of the go command itself: offline, with the
// user's caches and build settings, and otherwise a scratch home.
func (d *Driver) buildEnv() (environ.Vars, error) {
	dir := filepath.Join(d.box.Root.Path, "go")
	vars, err := environ.Scratch(filepath.Join(dir, "home"), filepath.Join(dir, "tmp"), nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(vars, environ.GoBuildSettings())
	if vars["GOCACHEPROG"] != "" {
		addCacheProgramVariables(vars)
	}
	if vars["GOPATH"] == "" && fspath.Home() != "" {
		vars["GOPATH"] = filepath.Join(fspath.Home(), "go")
	}
	if cache, err := os.UserCacheDir(); err == nil && vars["GOCACHE"] == "" {
		vars["GOCACHE"] = filepath.Join(cache, "go-build")
	}
	var dropped []string
	if vars["GOFLAGS"], dropped = cleanGoFlags(vars["GOFLAGS"]); len(dropped) > 0 {
		d.box.Spec.Progress.Notice("left out of GOFLAGS: " + strings.Join(dropped, ", "))
	}
	// With GOPRIVATE set, GOPROXY=off alone would still download.
	maps.Copy(vars, environ.Vars{
		"GOENV": "off", "GOPROXY": "off", "GONOPROXY": "none", "GONOSUMDB": "*", "GOVCS": "*:off",
	})

	// Only a file turns telemetry off, and with it the upload process.
	telemetry := filepath.Join(dir, "telemetry")
	vars["TEST_TELEMETRY_DIR"] = telemetry
	if err := os.Mkdir(telemetry, 0o700); err != nil {
		return nil, err
	}
	return vars, os.WriteFile(filepath.Join(telemetry, "mode"), []byte("off"), 0o600)
}

// addCacheProgramVariables gives go the caller's home and environment variables. A GOCACHEPROG program inherits go's
// environment, and may need any of them to find its store. Tests get none of them.
func addCacheProgramVariables(vars environ.Vars) {
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"} {
		delete(vars, name)
	}
	for name, value := range environ.Caller() {
		isTemporary := name == "TMPDIR" || name == "TMP" || name == "TEMP"
		if !isTemporary && name != "GOCOVERDIR" && name != "GODEBUG" && !strings.HasPrefix(name, "SCRATCH") {
			vars[name] = value
		}
	}
}

// hook makes a target build its tests with a hooked standard library, if the level is hook.
func (d *Driver) hook(ctx context.Context, t *target) error {
	if status, _ := d.box.Level(); status.Level != guard.Hook { // the caller reports a level that is not available
		return nil
	}
	// go's cover tool ignores overlays, so a package that it measures would lose its hooks.
	covered := cmp.Or(d.args.coverPackages, coverPackagesIn(t.vars["GOFLAGS"]))
	for pattern := range strings.SplitSeq(covered, ",") {
		if overlay.Changes(t.goEnv.GOOS, pattern) {
			return keyerr.At(fmt.Errorf("-coverpkg=%s includes packages that guard level hook changes, and go cannot "+
				"measure those; use -coverpkg=./... for your own packages", pattern))
		}
	}
	cache, err := d.box.OpenCache(ctx, root.Toolchains, "go-overlay")
	if err != nil {
		return err
	}
	unlock, err := cache.LockForWriting(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	made, err := overlay.Make(cache.Path, overlay.Toolchain{
		GOROOT: t.goEnv.GOROOT, GOMODCACHE: t.goEnv.GOMODCACHE, GOOS: t.goEnv.GOOS, GOARCH: t.goEnv.GOARCH,
	})
	if err != nil {
		return keyerr.At(fmt.Errorf("guard level hook: %w; name a lower level to run with less", err))
	}
	t.overlay, t.vars["GOROOT"] = []string{"-overlay=" + made.File}, made.GOROOT
	if made.New && t.mustCompileLibrary(ctx) {
		const notice = "the first build at guard level hook is slower: go compiles its standard library again"
		d.box.Spec.Progress.Notice(notice)
	}
	return nil
}

// coverPackagesIn returns the value of -coverpkg in GOFLAGS.
func coverPackagesIn(goFlags string) (patterns string) {
	for word := range strings.FieldsSeq(goFlags) {
		word = strings.Trim(word, `"'`)
		if name, _ := flagName(word); name == "coverpkg" {
			_, patterns, _ = strings.Cut(word, "=")
		}
	}
	return patterns
}

// mustCompileLibrary reports whether go's build cache lacks the hooked packages. Another checkout may have built them.
func (t *target) mustCompileLibrary(ctx context.Context) bool {
	list := t.goCommand(t.vars, slices.Concat([]string{"list", "-f={{.Stale}}"}, t.overlay, []string{"os"})...)
	stale, _ := command.Output(ctx, t.box.Spec.Runner, list) // go test will show what is wrong
	return strings.TrimSpace(string(stale)) == "true"
}

// writeJudgeAddress writes the judge's address to the files where the test binary, and any copy that tests make of
// that binary, will look for it.
func (w *wrapper) writeJudgeAddress() error {
	if w.Cell.Status.Level != guard.Hook {
		return nil
	}
	address := []byte(hook.Address(&w.Cell.Policy))
	return errors.Join(
		os.WriteFile(filepath.Join(filepath.Dir(w.Cell.Policy.Self), overlay.AddressFile), address, 0o600),
		os.WriteFile(filepath.Join(w.Cell.Dir, overlay.AddressFile), address, 0o600),
	)
}
