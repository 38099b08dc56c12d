package layer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/app"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/harness/internal/stack/snapshot"
)

// A key holds all that a layer's data depends on: its apps' settings, and the content of the files that they name.
type key struct {
	config, content snapshot.Key
	// versions does not name the snapshot. It shows a file that was changed and changed back, as by git stash and pop.
	versions snapshot.Key
}

func (k key) equals(other key) bool {
	return maps.Equal(k.config, other.config) && maps.Equal(k.content, other.content)
}

// findKeys returns the keys that a layer and those below it have now.
func (l *Layer) findKeys(ctx context.Context) (map[*Layer]key, error) {
	if err := l.loadDigests(ctx); err != nil {
		return nil, l.Owner.Progress.Classify(ctx, "snapshot", l.Owner.ExplainFullDisk(err))
	}
	keys := map[*Layer]key{}
	for _, one := range l.withBelow() {
		k := key{snapshot.Key{}, snapshot.Key{}, snapshot.Key{}}
		for _, below := range one.below {
			maps.Copy(k.config, keys[below].config)
			maps.Copy(k.content, keys[below].content)
			maps.Copy(k.versions, keys[below].versions)
			k.config["the layer above "+below.Owner.Plan.Name] = one.Owner.Plan.Name
		}
		for _, a := range one.own() {
			if err := l.addContent(ctx, k, a); err != nil {
				return nil, a.Progress.Classify(ctx, "snapshot", err)
			}
			addConfig(k.config, a) // last, because it waits for the guard level, which is tried in the background
		}
		keys[one] = k
	}
	l.digests.Save(l.roots())
	return keys, nil
}

// loadDigests gives a top layer, and those below it, what earlier runs have learned about their files.
func (l *Layer) loadDigests(ctx context.Context) error {
	if l.digests != nil {
		return nil
	}
	cache, err := l.Owner.Box.OpenCache(ctx, root.Snapshots, l.Owner.Plan.Name)
	if err != nil {
		return err
	}
	digests := snapshot.LoadDigests(filepath.Join(cache.Path, "digests"))
	for _, one := range l.withBelow() {
		one.digests = cmp.Or(one.digests, digests)
	}
	return nil
}

// changedSinceKey names a file that has been written since the layer got its key, or returns "".
func (l *Layer) changedSinceKey(ctx context.Context) (string, error) {
	keys, err := l.findKeys(ctx)
	if err != nil {
		return "", err
	}
	return cmp.Or(l.key.content.Difference(keys[l].content), l.key.versions.Difference(keys[l].versions)), nil
}

func addConfig(config snapshot.Key, a *app.App) {
	add := func(what string, value any) {
		text, _ := json.Marshal(value) // the fields that cannot be written are left out by their tags
		config[a.Plan.Name+" "+what] = string(text)
	}
	settings := *a.Plan
	settings.Repo = a.Box.Spec.Repo
	add("plan", settings)
	add("ready", a.Plan.Ready.String())
	for _, need := range a.Plan.Needs {
		add("needs "+need.Name, true)
	}
	for _, name := range a.Box.Spec.Pass {
		add("$"+name, a.Box.Vars[name])
	}
	add("given roots", a.GivenRoots())
	// What a weak guard has let pass must not be skipped under a stronger one.
	status, _ := a.Box.Level() // the preflight has reported any error
	add("level", status.Level)
}

func (l *Layer) addContent(ctx context.Context, k key, a *app.App) error {
	sources, err := l.sources(a)
	if err != nil {
		return err
	}
	for name, source := range sources {
		if k.content[name], k.versions[name], err = l.digests.Sum(ctx, source); err != nil {
			return err
		}
		if fspath.Within(source.Path, a.Box.Root.Path) {
			delete(k.versions, name) // the start gives the build's output to the app's account
		}
	}
	for _, dir := range dirsOfPatterns(a) {
		if info, err := os.Stat(dir); err == nil {
			k.versions["the list of files in "+dir] = snapshot.Version(info)
		}
	}
	l.addVariables(k.config, a, sources)
	return nil
}

// dirsOfPatterns returns the directories in which a file that matches a pattern of the app's inputs can come and go.
func dirsOfPatterns(a *app.App) (dirs []string) {
	inputs := a.Plan.Seed
	if a.Plan.Snapshot != nil {
		inputs = slices.Concat(inputs, a.Plan.Snapshot.Inputs)
	}
	for _, input := range inputs {
		if pattern := app.InputPattern(a.Box.Spec.Repo, input); fspath.IsGlob(filepath.Base(pattern)) {
			dirs = append(dirs, fspath.ExpandDeep(filepath.Dir(pattern))...)
		}
	}
	return slices.DeleteFunc(dirs, func(path string) bool { return !fspath.IsDir(path) })
}

// addVariables adds PATH, CI, and which variables of other apps the app gets, because each may give it other data.
// Any program may read them. Only a service that uses none of the user's files is known to read just those that its
// settings name, and so shares its snapshot between stacks.
func (l *Layer) addVariables(config snapshot.Key, a *app.App, sources map[string]snapshot.Source) {
	p := a.Plan
	if p.Kind == plan.Group {
		return
	}
	readsAny := len(p.Software.Programs) == 0 || p.Build.IsSet() ||
		slices.ContainsFunc(p.Copies, func(c plan.Copy) bool { return c.IsTemplate })
	for _, source := range sources {
		readsAny = readsAny || fspath.Within(source.Path, a.Box.Spec.Repo)
	}
	if readsAny {
		inRoots := func(dir string) bool { return fspath.WithinAny(dir, l.roots()) } // new in every run
		config[p.Name+" PATH"] = fmt.Sprintf("%q", slices.DeleteFunc(filepath.SplitList(a.Box.Vars["PATH"]), inRoots))
		config[p.Name+" CI"] = a.Box.Vars["CI"]
	}
	settings := fmt.Sprint(p.Setup(), p.Env, p.Dir, p.Copies)
	for _, other := range l.stack.All() {
		for name := range other.Info().Addresses() {
			// A group has only an empty root, so `up all` and `run web` share their snapshots.
			if readsAny && other.Plan.Kind != plan.Group || strings.Contains(settings, name) {
				config[p.Name+" gets $"+name] = "true"
			}
		}
	}
}

// sources returns the files that the app's settings name, by a name that is the same in every run.
func (l *Layer) sources(a *app.App) (map[string]snapshot.Source, error) {
	p, sources, roots := a.Plan, map[string]snapshot.Source{}, l.roots()
	if p.Build.IsSet() {
		if err := root.CheckPrivate(a.Box.Root.Path); err != nil {
			return nil, err
		}
		sources["the build of "+p.Name] = snapshot.Source{Path: a.Info().BuildDir(), KeepLinks: true}
	}
	for _, c := range p.Copies {
		// The copy reports a bad source. One in a root comes from something else that is in the key.
		if path, err := a.SourcePath(c); err == nil && !fspath.WithinAny(filepath.Clean(path), roots) {
			sources[strings.Join(c.Key(), ".")+" of "+p.Name] = snapshot.Source{Path: path, KeepLinks: true}
		}
	}
	finder := snapshot.Finder{
		Dir: a.Box.Dir, Path: a.Box.Vars["PATH"], Repo: a.Box.Checkout(), Written: append(roots, a.OutsideHomes()...),
	}
	if p.RunsInRoot() {
		finder.Dir = a.Box.Root.Path
	}
	for _, c := range p.Setup() {
		args, _ := c.Expand(a.Box.Vars.Lookup) // the start reports an error
		finder.Add(args)
	}
	seed, _ := app.SeedFiles(p, a.Box.Spec.Repo) // the boot reports an error
	inputs, err := app.SnapshotInputs(p, a.Box.Spec.Repo)
	for _, path := range slices.AppendSeq(append(inputs, seed...), maps.Keys(finder.Found)) {
		sources[path] = snapshot.Source{Path: path}
	}
	return sources, err
}

// Version returns a hash of all that decides how the apps of a stack answer once they are ready. tops are the stack's
// layers, which must be settled.
//
// That is known only of services, and of jobs whose work is in a snapshot. For a stack with any other app, Version
// returns no hash, and a sentence about the first such app.
func Version(ctx context.Context, stack Stack, tops []*Layer) (version, whyNot string, _ error) {
	all := stack.All()
	for _, a := range all {
		if whyNot := whyNoVersion(a, Of(tops, a)); whyNot != "" {
			return "", whyNot, nil
		}
	}
	whole := &Layer{Owner: all[len(all)-1], Apps: all, stack: stack, below: tops}
	k := key{snapshot.Key{}, snapshot.Key{}, snapshot.Key{}}
	if err := whole.loadDigests(ctx); err != nil {
		return "", "", whole.Owner.Progress.Classify(ctx, "snapshot", err)
	}
	for _, a := range whole.own() {
		if err := whole.addContent(ctx, k, a); err != nil {
			return "", "", a.Progress.Classify(ctx, "snapshot", err)
		}
		addConfig(k.config, a)
	}
	whole.digests.Save(whole.roots())
	for _, l := range tops {
		maps.Copy(k.config, l.key.config)
		maps.Copy(k.content, l.key.content)
		if l.image != nil { // the files that its commands used are not in its key
			k.content["the snapshot of "+l.Owner.Plan.Name] = fmt.Sprint(l.image.Made().UnixNano())
		}
	}
	return k.config.Hash() + k.content.Hash(), "", nil
}

// whyNoVersion says why it is not known how an app answers, or returns "". l is the layer that covers it, or nil.
func whyNoVersion(a *app.App, l *Layer) string {
	switch name := a.Plan.Name; {
	case len(a.OutsideHomes()) > 0:
		return name + " has a home outside its root, which is never reset"
	case a.Plan.StaysUp() && len(a.Plan.Software.Programs) == 0:
		return name + " is not a ready-made service"
	case !runsOwnSetup(a) || l.Image() != nil:
		return ""
	case a.Plan.Snapshot != nil:
		return "no snapshot of " + name + " was kept"
	default:
		return name + " has no snapshot, and so starts anew for each package; give it `snapshot: true`"
	}
}
