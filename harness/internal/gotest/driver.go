// Package gotest drives go test in a sandbox.
//
// The go command runs unguarded and offline. Its -exec flag names the wrapper, a copy of the running binary that
// runs each test binary under the guard, in a cell of its own. The [Driver] leaves a plan in the root for the
// wrappers, and each wrapper leaves an [Outcome] there for the Driver.
package gotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/gobfile"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/reexec"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/shim"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// Options holds the settings that only go test has. They are as in safetest.Spec.
type Options struct {
	Go, Dir               string
	Packages, Args, Lease []string
}

// Driver prepares one run of go test, and reads what its packages did.
type Driver struct {
	Options
	box  *sandbox.Sandbox
	repo string
	args goArgs
	// tool is the go command, which runs in dir with vars.
	tool, dir string
	vars      environ.Vars
	goEnv     struct{ GOROOT, GOMOD, GOWORK, GOMODCACHE string }
	// main and replacements are the modules whose sources tests may read.
	main, replacements []module
}

// plan is what every wrapper of a run needs.
type plan struct {
	// Cell is the one that the sandbox built. Each wrapper uses a copy.
	Cell    sandbox.Cell
	Repo    string
	Modules []module
	Leases  []string
	// ReadsBeyondModule is set if the spec lets tests use files outside their module.
	ReadsBeyondModule bool
	Keep              root.Keep
}

// New finds the go command and the modules. The sandbox must have its root.
func New(ctx context.Context, box *sandbox.Sandbox, o Options) (_ *Driver, err error) {
	d := &Driver{Options: o, box: box, repo: box.Spec.Repo}
	if d.args, err = parseGoArgs(o.Args); err != nil {
		return nil, keyerr.At(err)
	}
	if d.dir, err = d.chooseDir(); err != nil {
		return nil, keyerr.At(err)
	}
	if d.vars, err = d.buildEnv(); err != nil {
		return nil, err
	}
	if err := d.findGo(ctx); err != nil {
		return nil, sandbox.During("go", err)
	}
	if d.goEnv.GOMOD == os.DevNull && !filepath.IsAbs(d.goEnv.GOWORK) && len(d.args.packages)+len(d.Packages) == 0 {
		const advice = "for another runner, name an entry of test.suites"
		return nil, keyerr.At(fmt.Errorf("there is no go.mod in %s or above; %s", d.dir, advice))
	}
	d.main, d.replacements = readModules(d.goEnv.GOMOD, d.goEnv.GOWORK)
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

// goCommand returns a command of the go tool.
func (d *Driver) goCommand(vars environ.Vars, args ...string) command.Cmd {
	cmd := d.box.Unguarded(append([]string{d.tool}, args...))
	cmd.Dir, cmd.Env = d.dir, vars.List()
	return cmd
}

// Additions returns what Go tests need in the sandbox.
func (d *Driver) Additions() sandbox.Additions {
	add := sandbox.Additions{Path: []string{filepath.Join(d.goEnv.GOROOT, "bin")}, RecordFiles: true}
	add.Go = &toolchain.GoInstall{
		Program: d.tool, GOROOT: d.goEnv.GOROOT, GOMODCACHE: d.goEnv.GOMODCACHE, Settings: d.childSettings(),
	}
	for _, m := range slices.Concat(d.main, d.replacements) {
		add.Sources = append(add.Sources, m.Dir)
	}
	if work := d.goEnv.GOWORK; filepath.IsAbs(work) {
		add.Sources = append(add.Sources, work, work+".sum", filepath.Join(filepath.Dir(work), "vendor"))
	}
	// Each part is named, because Debian's GOROOT holds links to directories outside it.
	for _, part := range []string{".", "src", "lib", "api", "misc", "test"} {
		add.Ordinary = append(add.Ordinary, filepath.Join(d.goEnv.GOROOT, part))
	}
	if filepath.IsAbs(d.goEnv.GOMODCACHE) {
		add.Ordinary = append(add.Ordinary, d.goEnv.GOMODCACHE)
	}
	return add
}

// modules lists every place that a tested package can come from.
func (d *Driver) modules() []module {
	std := module{"std", fspath.Resolve(filepath.Join(d.goEnv.GOROOT, "src"))}
	all := slices.Concat(d.main, d.replacements, []module{std})
	if filepath.IsAbs(d.goEnv.GOMODCACHE) {
		all = append(all, module{"", fspath.Resolve(d.goEnv.GOMODCACHE)})
	}
	return all
}

// Command writes the plan and returns the go test command. The sandbox must be built.
func (d *Driver) Command() (command.Cmd, error) {
	spec := d.box.Spec
	p := plan{
		Cell: d.box.Cell, Repo: d.repo, Modules: d.modules(), Leases: d.Lease, Keep: spec.Keep,
		ReadsBeyondModule: len(d.main)+len(d.replacements) > 1 ||
			len(slices.Concat(spec.Sources, spec.Allow.Read, spec.Allow.Write, spec.Allow.List, spec.Allow.Create)) > 0,
	}
	key, err := p.cacheKey()
	if err != nil {
		return command.Cmd{}, sandbox.During("test", err)
	}
	bin, planFile := filepath.Join(p.Cell.Root, "bin"), filepath.Join(p.Cell.Root, "plan")
	d.vars.Prepend(bin)
	d.vars[planVariable], d.vars[reexec.StartingVariable] = planFile, startingDir(p.Cell.Root)
	err = errors.Join(gobfile.Save(planFile, p), os.Mkdir(outcomeDir(p.Cell.Root), 0o700), linkWrapper(bin),
		os.Mkdir(startingDir(p.Cell.Root), 0o700))

	exec := "-exec=" + wrapperName + " " + strings.Join(reexec.Args(wrapperRole), " ") + " " + key
	return d.goCommand(d.vars, slices.Concat([]string{"test", exec}, d.packages(), d.Args)...), err
}

func startingDir(root string) string { return filepath.Join(root, reexec.StartingFolder) }

// StrandedWrapper returns an error if a wrapper exited before it could run its tests. go takes that for a pass if
// the exit code is 0.
func (d *Driver) StrandedWrapper() error {
	return reexec.Stranded(startingDir(d.box.Root.Path), "wrapper of a test binary", false)
}

// linkWrapper gives this binary a fixed name in bin, which is on go's PATH. Its own path may differ from run to run,
// and the words of -exec are part of go's cache key.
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

// packages returns the packages to add to the user's arguments.
func (d *Driver) packages() []string {
	if len(d.args.packages) > 0 {
		return nil
	}
	all := []string{"./..."}
	if len(d.Packages) > 0 && !slices.Equal(d.Packages, all) {
		return d.Packages
	}
	// In a workspace, go refuses ./... from a directory that is in no module.
	var below []string
	for _, m := range d.main {
		if fspath.Within(d.dir, m.Dir) {
			return all
		}
		if fspath.Below(m.Dir, d.dir) {
			rel, _ := filepath.Rel(d.dir, m.Dir)
			below = append(below, "./"+filepath.ToSlash(rel)+"/...")
		}
	}
	if len(below) == 0 {
		return all
	}
	return below
}

// MissingModule returns an error if a module would have to be downloaded, which explains a failed run.
func (d *Driver) MissingModule(ctx context.Context) error {
	list := []string{"list", "-deps", "-test", "-f={{if false}}{{end}}"}
	cmd := d.goCommand(d.vars, slices.Concat(list, d.args.loading, d.packages(), d.args.packages)...)
	_, err := command.Output(ctx, d.box.Spec.Runner, cmd)
	if err == nil || !strings.Contains(err.Error(), "GOPROXY=off") {
		return nil
	}
	const cause = "a module is not in the module cache, and tests never download"
	return fmt.Errorf("%s; run in %s:  go mod download", cause, d.dir)
}
