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

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
)

// A homeKind is where a home lies, in the words of [StatePath.In].
type homeKind string

const (
	inScratch homeKind = "scratch root"
	inShared  homeKind = "shared home"
	inGiven   homeKind = "given root"
)

type home struct {
	name string
	kind homeKind
	// place is set for a home in the root. path is free of links once the home is made.
	place, path string
}

func kindOfHome(value string) (homeKind, error) {
	switch {
	case value == "" || value == Scratch:
		return inScratch, nil
	case value == Shared:
		return inShared, nil
	case strings.HasPrefix(filepath.ToSlash(value), "./"):
		return inScratch, checkPlace(value)
	case strings.HasPrefix(value, "~") || strings.HasPrefix(value, "$") || filepath.IsAbs(value):
		return inGiven, nil
	}
	const kinds = "scratch, shared, a place in the root that starts with ./, or an absolute path"
	return "", fmt.Errorf("%q is not a kind of home; use %s", value, kinds)
}

// A homeList holds the homes that an app declares, sorted by name.
type homeList []home

// parseHomes reads the homes of a spec. It refuses a given root in or above the real home.
func parseHomes(spec Spec) (homeList, error) {
	var homes homeList
	var problems []string
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(spec.Homes)) {
		h := home{name: name}
		h.kind, _ = kindOfHome(spec.Homes[name]) // Check has passed
		value, err := expandHome(spec.Homes[name])
		if err == nil && h.kind == inScratch && value != "" {
			err = checkPlace(value)
		}
		h.place = value
		switch {
		case err != nil:
			errs = append(errs, keyerr.At(err, "homes", name))
			continue
		case h.kind == inGiven:
			path := fspath.Tilde(value, fspath.Home())
			if !filepath.IsAbs(path) {
				err := fmt.Errorf("%q is not an absolute path, and starts with no known home", value)
				errs = append(errs, keyerr.At(err, "homes", name))
				continue
			}
			route := fspath.Follow(path)
			h.path = route.Path
			if where := overlapWithRealHome(route); where != "" {
				const format = "home %q is %s, %s; use scratch, shared, or a folder outside it"
				problems = append(problems, fmt.Sprintf(format, name, h.path, where))
			}
		case value != "" && value != Scratch:
		case slices.Contains([]string{sandbox.HomeDir, sandbox.TmpDir, sandbox.RuntimeDir}, strings.ToLower(name)):
			h.place = filepath.Join("homes", name) // the sandbox has a directory of that name
		default:
			h.place = name
		}
		homes = append(homes, h)
	}
	err := configErrors(spec.Name, errors.Join(errs...))
	if len(problems) > 0 {
		err = errors.Join(err, &IsolationError{App: spec.Name, Problems: problems})
	}
	return homes, err
}

// expandHome expands the caller's variables. An empty one counts as unknown, or /srv/$NAME would mean all of /srv.
func expandHome(value string) (string, error) {
	if !strings.Contains(value, "$") {
		return value, nil
	}
	vars := environ.Caller()
	if vars["USER"] == "" { // as in most containers
		vars["USER"] = environ.Layout("", "", nil)["USER"]
	}
	value, err := expand.Word(value, func(name string) (string, bool) {
		value, _ := vars.Lookup(name)
		return value, value != ""
	})
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		unknown.Advice = "a home takes your own variables, and not the app's; ./ starts a place in the root. Export it"
	}
	return value, err
}

// overlapWithRealHome says how a route ends in or above the real home, and otherwise returns "".
func overlapWithRealHome(route fspath.Route) string {
	parts := slices.DeleteFunc(fspath.AllHomeParts(), func(p fspath.HomePart) bool { return root.Holds(p.Path) })
	describe := func(where string, part fspath.HomePart) string {
		switch {
		case part.Name != "":
			return where + " the real home, which includes " + part.String()
		case where == "inside" && !fspath.Within(route.Path, part.Path):
			return "inside the real home, " + part.Path + ", under another name"
		}
		return where + " the real home"
	}
	part, inside := fspath.InsideHome(route, parts)
	if !inside {
		part, inside = fspath.SameAsHome(route.Path, parts)
	}
	if inside && !root.Holds(route.Path) {
		return describe("inside", part)
	}
	for _, part := range parts {
		if fspath.Within(part.Path, route.Path) {
			return describe("above", part)
		}
	}
	if filepath.Dir(route.Path) == route.Path {
		return "above the real home"
	}
	return ""
}

// locate sets the path of every home, and returns the paths by name.
func (homes homeList) locate(ctx context.Context, box *sandbox.Sandbox) (map[string]string, error) {
	paths := map[string]string{}
	for i := range homes {
		h := &homes[i]
		switch h.kind {
		case inScratch:
			h.path = filepath.Join(box.Root.Path, h.place)
		case inShared:
			cache, err := box.OpenCache(ctx, root.Shared, h.name)
			if err != nil {
				return nil, err
			}
			h.path = cache.Path
		}
		paths[h.name] = h.path
	}
	return paths, nil
}

// create makes the homes. It comes after the fixtures, which may fill a home or put a link on the way to it.
func (homes homeList) create(box *sandbox.Sandbox) (err error) {
	for i := range homes {
		h := &homes[i]
		if h.kind == inScratch {
			if h.path, err = resolveInRoot(box, h.place); err != nil {
				return keyerr.At(err, "homes", h.name)
			}
		}
		existed := fspath.Exists(h.path)
		if err := os.MkdirAll(h.path, 0o755); err != nil && (existed || h.kind == inGiven) {
			return keyerr.At(err, "homes", h.name)
		} else if err != nil {
			return err
		}
		// A given root that existed keeps its owner.
		if h.kind == inShared || h.kind == inGiven && !existed {
			if err := box.Spec.Account.Give(h.path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (homes homeList) paths(kind homeKind) (paths []string) {
	for _, h := range homes {
		if h.kind == kind {
			paths = append(paths, h.path)
		}
	}
	return paths
}
