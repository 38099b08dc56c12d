package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// A fixture is an entry of Fixtures or Templates, as key says.
type fixture struct{ key, place, source string }

// copies lists fixtures, then templates, each folder before what goes into it.
func (s Spec) copies() (all []fixture) {
	add := func(key string, sources map[string]string) {
		byPlace := func(a, b string) int { return strings.Compare(filepath.Clean(a)+"\x00"+a, filepath.Clean(b)+"\x00"+b) }
		for _, place := range slices.SortedFunc(maps.Keys(sources), byPlace) {
			all = append(all, fixture{key, place, sources[place]})
		}
	}
	add("fixtures", s.Fixtures)
	add("templates", s.Templates)
	return all
}

func (a *instance) copyFixtures(ctx context.Context) error {
	copies := a.spec.copies()
	if len(copies) == 0 {
		return nil
	}
	return a.step(ctx, "copy", func(s *step) error {
		for _, f := range copies {
			s.waitFor("the copy of " + f.source)
			if err := a.copyFixture(ctx, f); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *instance) copyFixture(ctx context.Context, f fixture) error {
	source, err := expand.Word(f.source, a.vars.Lookup)
	if err == nil && source == "" {
		err = fmt.Errorf("%s expands to nothing", f.source)
	}
	source = fspath.Abs(a.repo, fspath.Tilde(source, fspath.Home()))
	to, placeErr := a.inRoot(f.place)
	if _, statErr := os.Lstat(filepath.Join(source, root.Private)); statErr == nil && to == a.root.Path {
		placeErr = fmt.Errorf("%s holds %s, the harness's own folder; remove that from it", source, root.Private)
	}
	if err = errors.Join(err, placeErr); err != nil {
		return keyerr.At(err, f.key, f.place)
	}
	var rewrite func(string) (string, error)
	if f.key == "templates" {
		rewrite = func(text string) (string, error) { return expand.Word(text, a.vars.Lookup) }
	}
	if err = tree.Copy(ctx, source, to, rewrite); errors.As(err, new(*tree.SourceError)) {
		return keyerr.At(err, f.key, f.place)
	}
	return err
}

// inRoot resolves a place, which the links of a fixture may lead out of the root.
func (a *instance) inRoot(place string) (string, error) {
	route := fspath.Follow(fspath.Abs(a.root.Path, place))
	switch {
	case route.Loop:
		return "", fmt.Errorf("%s leads into a loop of links", place)
	case !fspath.Within(route.Path, a.root.Path) || fspath.Within(route.Path, a.private("")):
		return "", fmt.Errorf("%s leads through a link to %s, outside the app's part of the root; remove the link or choose another place", place, route.Path)
	}
	return route.Path, nil
}
