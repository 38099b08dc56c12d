package harness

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
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/snapshot"
)

// A layerKey holds all that a layer's data depends on: its apps' settings, and the content of the files that they use.
type layerKey struct {
	config, content snapshot.Key
	// versions does not name the snapshot. It shows a file that was changed and changed back, as by git stash and pop.
	versions snapshot.Key
}

func (k layerKey) equals(other layerKey) bool {
	return maps.Equal(k.config, other.config) && maps.Equal(k.content, other.content)
}

// notInKey names the fields of Spec that have no effect on an app's data. Any other field counts, also a new one.
var notInKey = []string{
	"Needs", "Suite", "Suites", "Reset", "Artifacts", "ArtifactsDir", "Keep", "Base", "Log", "Progress", "Runner",
	"ReadyTimeout", "StopForReset",
}

// findKeys returns the keys that a layer and those below it have now.
func (l *layer) findKeys(ctx context.Context) (map[*layer]layerKey, error) {
	if err := l.loadDigests(ctx); err != nil {
		return nil, l.owner.progress.classify(ctx, "snapshot", explainFullDisk(err, l.owner), "")
	}
	keys := map[*layer]layerKey{}
	for _, one := range l.withBelow() {
		key := layerKey{snapshot.Key{}, snapshot.Key{}, snapshot.Key{}}
		for _, below := range one.below {
			maps.Copy(key.config, keys[below].config)
			maps.Copy(key.content, keys[below].content)
			maps.Copy(key.versions, keys[below].versions)
			key.config["the layer above "+below.owner.spec.Name] = one.owner.spec.Name
		}
		for _, a := range uncovered(one.apps, one.below) {
			if err := a.addContent(ctx, key, l.digests); err != nil {
				return nil, a.progress.classify(ctx, "snapshot", err, "")
			}
			a.addConfig(key.config) // last, because it waits for the guard level, which is tried in the background
		}
		keys[one] = key
	}
	l.digests.Save(l.owner.stack.roots())
	return keys, nil
}

// loadDigests gives a top layer, and those below it, what earlier runs have learned about their files.
func (l *layer) loadDigests(ctx context.Context) error {
	if l.digests != nil {
		return nil
	}
	cache, err := l.owner.box.OpenCache(ctx, root.Snapshots, l.owner.spec.Name)
	if err != nil {
		return err
	}
	digests := snapshot.LoadDigests(filepath.Join(cache.Path, "digests"))
	for _, one := range l.withBelow() {
		one.digests = digests
	}
	return nil
}

// setKeys makes each layer give up a snapshot that is out of date.
func (l *layer) setKeys(keys map[*layer]layerKey) {
	for one, key := range keys {
		if !one.key.equals(key) {
			one.forget()
		}
		one.key = key
	}
}

// changedSinceKey names a file that has been written since the layer got its key, or returns "".
func (l *layer) changedSinceKey(ctx context.Context) (string, error) {
	keys, err := l.findKeys(ctx)
	if err != nil {
		return "", err
	}
	return cmp.Or(l.key.content.Difference(keys[l].content), l.key.versions.Difference(keys[l].versions)), nil
}

func (s *stack) roots() (paths []string) {
	for _, a := range s.apps {
		paths = append(paths, a.app.Root())
	}
	return paths
}

func (a *instance) addConfig(key snapshot.Key) {
	add := func(what string, value any) {
		text, _ := json.Marshal(value) // only a function cannot be written, and then counts as nothing
		key[a.spec.Name+" "+what] = string(text)
	}
	for field, value := range reflect.ValueOf(a.spec).Fields() {
		if field.IsExported() && !slices.Contains(notInKey, field.Name) && !value.IsZero() {
			add(field.Name, value.Interface())
		}
	}
	add("Repo", a.box.Spec.Repo)
	add("Ready", a.spec.Ready.String())
	for _, need := range a.needs {
		add("needs "+need.spec.Name, true)
	}
	for _, name := range a.spec.Pass {
		add("$"+name, a.box.Vars[name])
	}
	add("given roots", a.homes.paths(inGiven))
	// What a weak guard has let pass must not be skipped under a stronger one. The start reports an error.
	status, _ := a.box.Level()
	add("level", status.Level)
}

func (a *instance) addContent(ctx context.Context, key layerKey, digests *snapshot.Digests) error {
	sources, err := a.sources()
	if err != nil {
		return err
	}
	for name, source := range sources {
		if key.content[name], key.versions[name], err = digests.Sum(ctx, source); err != nil {
			return err
		}
		if fspath.Within(source.Path, a.app.Root()) {
			delete(key.versions, name) // the start gives the build's output to the app's account
		}
	}
	for _, dir := range a.spec.dirsOfPatterns(a.box.Spec.Repo) {
		if info, err := os.Stat(dir); err == nil {
			key.versions["the list of files in "+dir] = snapshot.Version(info)
		}
	}
	a.addVariables(key.config, sources)
	return nil
}

// addVariables adds PATH, and which variables of other apps the app gets, because either may give it other data.
// Any program may read them. Only a service that uses none of the user's files is known to read just those that its
// settings name, and so shares its snapshot between stacks.
func (a *instance) addVariables(key snapshot.Key, sources map[string]snapshot.Source) {
	if a.spec.isGroup() {
		return
	}
	readsAny := len(a.spec.Software.Programs) == 0 || len(a.spec.Templates) > 0 || len(a.spec.Build) > 0
	for _, source := range sources {
		readsAny = readsAny || fspath.Within(source.Path, a.box.Spec.Repo)
	}
	if readsAny {
		inRoots := func(dir string) bool { return fspath.WithinAny(dir, a.stack.roots()) } // new in every run
		key[a.spec.Name+" PATH"] = fmt.Sprintf("%q", slices.DeleteFunc(filepath.SplitList(a.box.Vars["PATH"]), inRoots))
	}
	settings := fmt.Sprint(a.spec.Run, a.spec.Init, a.spec.Env, a.spec.Dir, a.spec.Fixtures)
	for _, other := range a.stack.apps {
		for name := range other.spec.outline().addresses() {
			// A group has only an empty root, so `up all` and `run web` share their snapshots.
			if readsAny && !other.spec.isGroup() || strings.Contains(settings, name) {
				key[a.spec.Name+" gets $"+name] = "true"
			}
		}
	}
}

// sources returns the files that the app's data depends on, by a name that is the same in every run.
func (a *instance) sources() (map[string]snapshot.Source, error) {
	sources, repo, roots := map[string]snapshot.Source{}, a.box.Spec.Repo, a.stack.roots()
	if len(a.spec.Build) > 0 {
		if err := root.CheckPrivate(a.app.Root()); err != nil {
			return nil, err
		}
		sources["the build of "+a.spec.Name] = snapshot.Source{Path: a.box.Private(buildDir), KeepLinks: true}
	}
	for _, f := range a.spec.copies() {
		// The copy reports a bad source. One in a root comes from something else that is in the key.
		if path, err := f.sourcePath(a.box); err == nil && !fspath.WithinAny(filepath.Clean(path), roots) {
			name := fmt.Sprintf("%s.%s of %s", f.key, f.place, a.spec.Name)
			sources[name] = snapshot.Source{Path: path, KeepLinks: true}
		}
	}
	finder := snapshot.Finder{
		Dir: a.box.Dir, Path: a.box.Vars["PATH"], Repo: a.box.Checkout(),
		Written: slices.Concat(roots, a.homes.paths(inShared), a.homes.paths(inGiven)),
	}
	if a.spec.runsInRoot() {
		finder.Dir = a.app.Root()
	}
	for _, words := range slices.Concat(a.spec.Init, [][]string{a.spec.Run}) {
		args, _ := expand.Command(words, a.box.Vars.Lookup) // the start reports an error
		finder.Add(args)
	}
	inputs, err := a.spec.snapshotInputs(repo)
	for _, path := range slices.AppendSeq(inputs, maps.Keys(finder.Found)) {
		sources[path] = snapshot.Source{Path: path}
	}
	return sources, err
}

// snapshotInputs returns what the inputs match. One that matches nothing is an error: it would never show a change.
func (s Spec) snapshotInputs(repo string) (paths []string, err error) {
	if s.Snapshot == nil {
		return nil, nil
	}
	for i, input := range s.Snapshot.Inputs {
		found := fspath.ExpandDeep(absoluteInput(repo, input))
		if len(found) == 0 {
			problem := fmt.Errorf("%s matches no file in %s; correct it or remove it", input, repo)
			err = errors.Join(err, keyerr.At(problem, "snapshot", "inputs", strconv.Itoa(i)))
		}
		paths = append(paths, found...)
	}
	return paths, err
}

func absoluteInput(repo, input string) string {
	return filepath.Clean(fspath.Abs(repo, fspath.Tilde(input, fspath.Home())))
}

// dirsOfPatterns returns the directories in which a file that matches a pattern of the inputs can come and go.
func (s Spec) dirsOfPatterns(repo string) (dirs []string) {
	if s.Snapshot == nil {
		return nil
	}
	for _, input := range s.Snapshot.Inputs {
		if pattern := absoluteInput(repo, input); fspath.IsGlob(filepath.Base(pattern)) {
			dirs = append(dirs, slices.DeleteFunc(fspath.ExpandDeep(filepath.Dir(pattern)), func(path string) bool {
				return !fspath.IsDir(path)
			})...)
		}
	}
	return dirs
}
