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
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// A fixture is an entry of Fixtures or Templates, as key says.
type fixture struct {
	key, place, source string
	// literal is Spec.Literal.
	literal []string
}

// copies lists fixtures, then templates, each directory before what goes into it.
func (s Spec) copies() (all []fixture) {
	add := func(key string, sources map[string]string) {
		byPlace := func(a, b string) int {
			return strings.Compare(filepath.Clean(a)+"\x00"+a, filepath.Clean(b)+"\x00"+b)
		}
		for _, place := range slices.SortedFunc(maps.Keys(sources), byPlace) {
			all = append(all, fixture{key, place, sources[place], s.Literal})
		}
	}
	add("fixtures", s.Fixtures)
	add("templates", s.Templates)
	return all
}

func copyFixtures(ctx context.Context, spec Spec, box *sandbox.Sandbox, progress *reporter) error {
	copies := spec.copies()
	if len(copies) == 0 {
		return nil
	}
	return progress.step(ctx, "copy", func(s *step) error {
		for _, f := range copies {
			s.waitFor("the copy of " + f.source)
			if err := f.copy(ctx, box); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f fixture) sourcePath(box *sandbox.Sandbox) (string, error) {
	source, err := expand.Word(f.source, box.Vars.Lookup)
	if err == nil && source == "" {
		err = fmt.Errorf("%s expands to nothing", f.source)
	}
	return fspath.Abs(box.Spec.Repo, fspath.Tilde(source, fspath.Home())), err
}

func (f fixture) copy(ctx context.Context, box *sandbox.Sandbox) error {
	source, err := f.sourcePath(box)
	to, placeErr := resolveInRoot(box, f.place)
	if _, statErr := os.Lstat(filepath.Join(source, root.Private)); statErr == nil && to == box.Root.Path {
		placeErr = fmt.Errorf("%s holds %s, the harness's own folder; remove that from it", source, root.Private)
	}
	if err = errors.Join(err, placeErr); err != nil {
		return keyerr.At(err, f.key, f.place)
	}
	var rewrite func(string) (string, error)
	if f.key == "templates" {
		rewrite = f.expander(box.Vars.Lookup)
	}
	if err = tree.Copy(ctx, source, to, rewrite); errors.As(err, new(*tree.SourceError)) {
		return keyerr.At(err, f.key, f.place)
	}
	return err
}

// expander returns the function that expands the text of a template.
func (f fixture) expander(lookup expand.Lookup) func(string) (string, error) {
	return func(text string) (string, error) {
		text, err := expand.Template(text, lookup, f.literal)
		if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
			unknown.Advice += ", list it in literal to leave it as it is"
		}
		return text, err
	}
}

// resolveInRoot returns the path of a place in the root. It fails if a link from a fixture leads out of the root.
func resolveInRoot(box *sandbox.Sandbox, place string) (string, error) {
	route := fspath.Follow(fspath.Abs(box.Root.Path, place))
	switch {
	case route.Loop:
		return "", fmt.Errorf("%s leads into a loop of links", place)
	case !fspath.Within(route.Path, box.Root.Path) || fspath.Within(route.Path, box.Private("")):
		const problem = "outside the app's part of the root; remove the link or choose another place"
		return "", fmt.Errorf("%s leads through a link to %s, %s", place, route.Path, problem)
	}
	return route.Path, nil
}
