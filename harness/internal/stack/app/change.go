package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/builddir"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
	"github.com/scratchkit/scratchkit/ports"
)

// An App never gets another plan. Its successor does: a second App that shares the first one's root, state and process.
// The successor is opened, built and compared while the app runs, so an error up to then changes nothing. Afterwards
// it is either abandoned, or takes over.

// Successor returns the app with other settings. The app must be built.
func (a *App) Successor(s Settings, c Config) *App {
	next := s.newApp(a.life, c)
	next.Box, next.predecessor, next.info = a.Box.Successor(s.boxSpec(c)), a, a.Info()
	return next
}

// reopen is Open for a successor. It shares the leases of the ports that stay.
func (a *App) reopen(ctx context.Context, registry *ports.Registry) error {
	before := a.Info()
	err := run(ctx,
		func(context.Context) error { return root.CheckPrivate(a.Box.Root.Path) },
		func(ctx context.Context) error { return a.leasePorts(ctx, registry) },
		a.holdPassword, a.openProbeLog, a.openDesktop, a.locateHomes)
	a.update(func(info *plan.Info) {
		if info.ExpectedURL == before.ExpectedURL {
			info.BaseURL = before.BaseURL
		}
		info.Halted = before.Halted && a.Plan.StaysUp()
	})
	return a.Progress.Classify(ctx, "root", err)
}

// holdPassword keeps a sweep from removing the password of a live service, which a successor reads again.
func (a *App) holdPassword(ctx context.Context) (err error) {
	if a.config.Live && a.Plan.HasPassword() {
		_, err = a.Box.OpenCache(ctx, root.Passwords, a.Plan.Name)
	}
	return err
}

// A Change says what it takes to bring an app up to date. Each text names one thing that has changed, or is empty.
type Change struct {
	// Data is something that has gone into the app's root, so that only a reset can apply the change.
	Data string
	// Program is something that makes the app boot again, or the job run again.
	Program string
	// Any is set if the successor differs in any way.
	Any bool
}

// IsOutdated reports whether the app must not go on running.
func (c Change) IsOutdated() bool { return c.Data != "" || c.Program != "" }

// Compare tells what has changed for a successor that is built.
func (a *App) Compare(ctx context.Context) (c Change, err error) {
	old := a.predecessor
	c.Any = !samePlan(a.Plan, old.Plan) || a.output.sum != old.output.sum
	if a.State() < Ready || a.program == nil { // its first boot has failed, and its root is of no use
		c.Any = true
		return c, nil
	}
	file := old.ChangedFile()
	if err := a.makeDirInRoot(); err != nil {
		return c, err
	}
	data, err := a.dataKey(ctx)
	if err != nil {
		return c, err
	}
	program, err := a.programKey(ctx)
	if err != nil {
		return c, err
	}
	// If the app itself reads a file too, a restart gives it the new code. Its data is older, as all kept data is.
	// A tool that has been upgraded is no reason to give up the data either.
	checkout := a.Box.Checkout()
	ofInit := slices.DeleteFunc(slices.Clone(a.data.used), func(u snapshot.Used) bool {
		_, isRead := a.program.seen[u.Path]
		return isRead || !fspath.Within(u.Path, checkout)
	})
	c.Data = a.relative(cmp.Or(a.data.settings.Difference(data), a.data.outdated, snapshot.FindChanged(ofInit)))
	c.Program = cmp.Or(a.relative(a.program.settings.Difference(program)), file)
	c.Any = c.Any || c.IsOutdated()
	return c, nil
}

// ChangedFile names a file that has changed since an app that has booted used it, or returns "".
func (a *App) ChangedFile() string {
	if p := a.current(); p != nil {
		a.program.add(a, p.Result().Touched)
		// A switch of branches, or a build, may remove the directory and make it again with the same files.
		if now, err := os.Stat(a.Box.Dir); err != nil || !os.SameFile(now, a.program.dir) {
			return "its directory"
		}
	}
	return a.relative(cmp.Or(a.program.outdated, snapshot.FindChanged(a.program.used)))
}

// CheckProgram fails if the program of an app that is built is missing, and nothing in its own root could provide it.
func (a *App) CheckProgram(ctx context.Context) error {
	p := a.Plan
	// Another Runner has its own way to find programs.
	if !p.Run.IsSet() || len(p.Init)+len(p.Copies) > 0 || p.Runner != command.Supervised {
		return nil
	}
	args, _ := p.Run.Expand(a.Box.Vars.Lookup) // the preflight has reported any error
	_, err := fspath.LookPath(a.staged(args[0]), a.staged(a.Box.Vars["PATH"]), a.Box.Dir)
	if err != nil {
		err = errors.New(strings.ReplaceAll(err.Error(), a.stagingDir(), a.Info().BuildDir()))
	}
	return a.Progress.Classify(ctx, "boot", err)
}

func (a *App) relative(path string) string {
	return strings.TrimPrefix(path, a.Box.Spec.Repo+string(filepath.Separator))
}

func samePlan(a, b *plan.App) bool {
	comparable := func(p plan.App) plan.App {
		p.Needs, p.Log, p.Progress, p.Runner = nil, nil, nil, nil
		return p
	}
	return slices.Equal(a.NeedNames(), b.NeedNames()) && reflect.DeepEqual(comparable(*a), comparable(*b))
}

// watches reports whether the files that a command uses are recorded, so that a later change of one shows.
// A service's own init reads nothing of the user's.
func (a *App) watches(c plan.Command) bool {
	return a.config.Live && a.RecordsFiles() && (!c.OfSoftware || slices.Equal(c.Key, a.Plan.Run.Key))
}

// namedFiles returns the files that the words of some commands name, if the guard cannot record those that they use.
func (a *App) namedFiles(commands ...plan.Command) (files []string) {
	if a.RecordsFiles() {
		return nil
	}
	for _, c := range commands {
		finder := snapshot.Finder{
			Dir: a.Box.Dir, Path: a.Box.Vars["PATH"], Repo: a.Box.Checkout(),
			Written: append(a.OutsideHomes(), filepath.Dir(a.Box.Root.Path)),
		}
		if a.Plan.RunsInRoot() {
			finder.Dir = a.Box.Root.Path
		}
		args, _ := c.Expand(a.Box.Vars.Lookup) // the preflight has reported any error
		finder.Add(args)
		for path := range finder.Found {
			if fspath.Within(path, finder.Repo) {
				files = append(files, path)
			}
		}
	}
	return files
}

// dataKey holds what goes into the root when it is filled, and into a service at its first boot.
func (a *App) dataKey(ctx context.Context) (snapshot.Key, error) {
	p, repo := a.Plan, a.Box.Spec.Repo
	key := snapshot.Key{
		"its user": p.User, "its password": a.Info().Password, "its service": fmt.Sprint(p.Software.Programs),
		"its database": cmp.Or(p.Database, p.Provision.Database),
		"its username": cmp.Or(p.Username, p.Provision.Superuser),
	}
	if p.Software.Starts(p.Run) {
		key["its version"] = p.Run.Words[0]
	}
	files, err := SeedFiles(p, repo)
	if err != nil {
		return nil, err
	}
	for _, c := range p.Copies {
		if source, err := a.SourcePath(c); err == nil && !c.IsTemplate { // the copy reports an error
			key[copyName(c)], files = source, append(files, source)
		}
	}
	for _, c := range p.Init {
		args, _ := c.Expand(a.Box.Vars.Lookup) // the preflight has reported any error
		key["its init"] += fmt.Sprintf("%q", args)
	}
	files = append(files, a.namedFiles(p.Init...)...)
	if p.Kind != plan.Job && len(p.Init) > 0 {
		inputs, err := SnapshotInputs(p, repo)
		if err != nil {
			return nil, err
		}
		files = append(files, inputs...)
	}
	// The guard does not record the use of the build's output, because that is in the root.
	namesBuild := func(c plan.Command) bool { return strings.Contains(fmt.Sprint(c.Words), "SCRATCH_BUILD") }
	if slices.ContainsFunc(p.Init, namesBuild) && !namesBuild(p.Run) {
		key["its build"] = a.output.sum
	}
	return key, a.addFiles(ctx, key, files)
}

// programKey holds what decides how the app's own command runs, apart from the files that the guard sees it use.
func (a *App) programKey(ctx context.Context) (snapshot.Key, error) {
	p, key := a.Plan, snapshot.Key{}
	if p.Kind == plan.Group {
		return key, nil
	}
	settings := *p
	// These count by their effect.
	settings.Build, settings.Incremental, settings.Env, settings.Pass = plan.Command{}, false, nil, nil
	settings.Repo, settings.Snapshot, settings.Software.Version = "", nil, ""
	text, _ := json.Marshal(settings)          // the fields that cannot be written are left out by their tags
	args, _ := p.Run.Expand(a.Box.Vars.Lookup) // the preflight has reported any error
	key["its config"], key["its command"], key["its build"] = string(text), fmt.Sprintf("%q", args), a.output.sum
	key["its program"], _ = fspath.LookPath(args[0], a.Box.Vars["PATH"], a.Box.Dir) // the boot reports an error
	for name, value := range a.ownVariables() {
		key["the variable "+name] = value
	}
	for _, peer := range a.config.Peers() {
		switch {
		case p.Kind == plan.Job && len(peer.Ports) > 0 && slices.Contains(a.Info().NeedNames, peer.Name):
			key["its need "+peer.Name] = peer.Root // it has not done its work on a new service yet
		case p.Kind != plan.Job && !p.Run.OfSoftware && len(peer.Fixed) > 0:
			key["a fixed port of "+peer.Name] = fmt.Sprint(peer.Fixed) // its guard keeps the redirects that it has
		}
	}
	var inputs []string
	var err error
	if p.Kind == plan.Job || len(p.Init) == 0 {
		if inputs, err = SnapshotInputs(p, a.Box.Spec.Repo); err != nil {
			return nil, err
		}
	}
	// Without a record, any file may be one that the command reads. Only a job is trusted to list its inputs.
	if !p.Run.OfSoftware && !a.RecordsFiles() && (p.Kind != plan.Job || len(inputs) == 0) {
		checkout := a.Box.Checkout()
		sources := builddir.Sources{Checkout: checkout, Dir: checkout, Base: filepath.Dir(a.Box.Root.Path)}
		key["a file of the checkout"] = fmt.Sprint(sources.Stamp())
	} else {
		inputs = append(inputs, a.namedFiles(p.Run)...)
	}
	for _, c := range p.Copies {
		if c.IsTemplate {
			if key[copyName(c)], err = a.sumTemplate(ctx, c); err != nil {
				return nil, err
			}
		}
	}
	return key, a.addFiles(ctx, key, inputs)
}

// ownVariables returns the variables whose change makes the app boot again. Every app gets the addresses of all others,
// and the caller's PATH. But a service reads only what its settings name, and a job that has done its work on the data
// must not repeat it because an app was added.
func (a *App) ownVariables() environ.Vars {
	p := a.Plan
	if p.Kind != plan.Job && !p.Run.OfSoftware {
		return a.Box.Vars
	}
	vars := environ.Vars{}
	for _, name := range slices.AppendSeq(slices.Clone(a.Box.Spec.Pass), maps.Keys(p.Env)) {
		if value, isSet := a.Box.Vars.Lookup(name); isSet && environ.Key(name) != "PATH" {
			vars[name] = value
		}
	}
	return vars
}

func (a *App) addFiles(ctx context.Context, key snapshot.Key, paths []string) (err error) {
	for _, path := range paths {
		if key[path], err = a.sum(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// sum returns a hash of a file or a directory. For one in the build's output it returns that of the whole output.
func (a *App) sum(ctx context.Context, path string) (string, error) {
	switch {
	case fspath.Within(path, a.Info().BuildDir()):
		return a.output.sum, nil
	case fspath.Within(path, filepath.Dir(a.Box.Root.Path)):
		return "", nil // it is the data of an app
	}
	content, _, err := a.digests.Sum(ctx, snapshot.Source{Path: path, KeepLinks: true})
	return content, err
}

// beginData starts the basis of the data of a live app, before its root is filled.
func (a *App) beginData(ctx context.Context) error {
	if !a.config.Live {
		return nil
	}
	key, err := a.dataKey(ctx)
	a.data, a.program = newBasis(key), nil
	return err
}

// beginProgram starts the basis of a live app's process, before it boots.
func (a *App) beginProgram(ctx context.Context) error {
	if !a.config.Live {
		return nil
	}
	key, err := a.programKey(ctx)
	if err != nil {
		return err
	}
	next := newBasis(key)
	next.dir, _ = os.Stat(a.Box.Dir) // the boot reports an error
	if next.templates, err = a.templateFiles(); err == nil && a.program != nil {
		err = a.updateTemplates(ctx, a.program, next)
	}
	if err == nil {
		a.program = next
	}
	return err
}

// PreparePolicy builds the policy of a successor, which finds the last errors in its settings.
func (a *App) PreparePolicy(ctx context.Context) error {
	if a.State() == Built {
		return nil // its start does that
	}
	return a.Progress.Classify(ctx, "root", run(ctx, a.finishRoot, a.buildPolicy))
}

// TakeOver makes a successor the app. If the build's output has changed, the app must have been stopped.
// refill says that the root will be filled again, as for a change of [Change.Data].
func (a *App) TakeOver(refill bool) error {
	old := a.predecessor
	a.mu.Lock()
	a.Box.TakeOver(old.Box)
	a.latest, a.predecessor = a, nil
	a.mu.Unlock()
	old.releasePorts(a)
	var err error
	if refill {
		a.hasPolicy = false // the fixtures may put other symlinks on the way to a home
		err = a.writeLoginFiles(context.Background())
	}
	err = cmp.Or(err, a.installBuild(), a.Box.Root.SetPorts(a.Info().Ports))
	return a.Progress.Classify(context.Background(), "root", err)
}

// SetAside gives up the ports of a stopped app that has left its stack. A successor can still bring it back.
func (a *App) SetAside() {
	a.releasePorts(nil)
	clear(a.leases)
	a.update(func(info *plan.Info) { info.Halted = false })
}

// Abandon gives up what a successor has acquired.
func (a *App) Abandon() {
	if a.output.isStaged {
		_ = a.removeFromRoot(a.stagingDir()) // the next build tries again
	}
	a.releasePorts(a.predecessor)
	a.Box.Abandon()
}
