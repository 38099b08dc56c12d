package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/event/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/root"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
)

// A home is one of an app's state directories, on this machine.
type home struct {
	plan.Home
	// path is free of symlinks once the home is made.
	path string
}

// resolveHomes expands the caller's variables in an app's homes. It refuses a given root in or above the real home.
func resolveHomes(p *plan.App) (homes []home, _ error) {
	var problems []string
	var errs keyerr.List
	for _, declared := range p.Homes {
		h := home{Home: declared}
		var err error
		if h.Place, err = expandHome(h.Place); err == nil && h.Kind == plan.InRoot {
			err = plan.CheckPlace(h.Place)
		}
		path := fspath.Tilde(h.Place, fspath.Home())
		if err == nil && h.Kind == plan.Given && !filepath.IsAbs(path) {
			err = fmt.Errorf("%q is not an absolute path, and starts with no known home", h.Place)
		}
		if errs.Add(err, "homes", h.Name); err == nil && h.Kind == plan.Given {
			route := fspath.Follow(path)
			h.path = route.Path
			if where := overlapWithRealHome(route); where != "" {
				const format = "home %q is %s, %s; use scratch, shared, or a folder outside it"
				problems = append(problems, fmt.Sprintf(format, h.Name, h.path, where))
			}
		}
		homes = append(homes, h)
	}
	err := event.ConfigErrors(p.Name, errs.Err())
	if len(problems) > 0 {
		err = errors.Join(err, &event.IsolationError{App: p.Name, Problems: problems})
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

// locateHomes sets the path of every home.
func (a *App) locateHomes(ctx context.Context) error {
	paths := map[string]string{}
	for i := range a.homes {
		h := &a.homes[i]
		switch h.Kind {
		case plan.InRoot:
			h.path = filepath.Join(a.Box.Root.Path, h.Place)
		case plan.Shared:
			cache, err := a.Box.OpenCache(ctx, root.Shared, h.Name)
			if err != nil {
				return err
			}
			h.path = cache.Path
		}
		paths[h.Name] = h.path
	}
	a.update(func(info *plan.Info) { info.Homes = paths })
	return nil
}

// makeHomes comes after the fixtures, which may fill a home or put a symlink on the way to it.
func (a *App) makeHomes() (err error) {
	for i := range a.homes {
		h := &a.homes[i]
		if h.Kind == plan.InRoot {
			if h.path, err = a.resolveInRoot(h.Place); err != nil {
				return keyerr.At(err, "homes", h.Name)
			}
		}
		existed := fspath.Exists(h.path)
		if err := os.MkdirAll(h.path, 0o755); err != nil && (existed || h.Kind == plan.Given) {
			return keyerr.At(err, "homes", h.Name)
		} else if err != nil {
			return err
		}
		// A given root that existed keeps its owner.
		if h.Kind == plan.Shared || h.Kind == plan.Given && !existed {
			if err := a.Box.Spec.Account.Give(h.path); err != nil {
				return err
			}
		}
	}
	return nil
}

// OutsideHomes returns the paths of the shared homes and the given roots.
func (a *App) OutsideHomes() []string {
	return append(a.homePaths(plan.Shared), a.homePaths(plan.Given)...)
}

// GivenRoots returns the paths of the given roots.
func (a *App) GivenRoots() []string { return a.homePaths(plan.Given) }

func (a *App) homePaths(kind plan.HomeKind) (paths []string) {
	for _, h := range a.homes {
		if h.Kind == kind {
			paths = append(paths, h.path)
		}
	}
	return paths
}
