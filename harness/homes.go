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

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/root"
)

// A homeKind is where a home lies, in the words of [StatePath.In].
type homeKind string

const (
	inScratch homeKind = "scratch root"
	inShared  homeKind = "shared home"
	inGiven   homeKind = "given root"
)

// The folders of every root that the environment points to.
const homeFolder, tmpFolder, runtimeFolder = "home", "tmp", "xdg"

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
	case strings.HasPrefix(value, "~") || filepath.IsAbs(value):
		return inGiven, nil
	}
	return "", fmt.Errorf("%q is not a kind of home; use scratch, shared, a place in the root that starts with ./, or an absolute path", value)
}

// settleHomes refuses a given root in or above the real home.
func (a *instance) settleHomes() error {
	var problems []string
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(a.spec.Homes)) {
		value := a.spec.Homes[name]
		h := home{name: name, place: value}
		switch h.kind, _ = kindOfHome(value); {
		case h.kind == inGiven:
			path := fspath.Tilde(value, fspath.Home())
			if !filepath.IsAbs(path) {
				errs = append(errs, keyerr.At(fmt.Errorf("%q starts with no known home", value), "homes", name))
				continue
			}
			h.path = fspath.Resolve(path)
			if where := besideRealHome(h.path); where != "" {
				problems = append(problems, fmt.Sprintf("home %q is %s, %s the real home; use scratch, shared, or a folder outside it", name, h.path, where))
			}
		case value != "" && value != Scratch:
		case slices.Contains([]string{homeFolder, tmpFolder, runtimeFolder}, strings.ToLower(name)):
			h.place = filepath.Join("homes", name)
		default:
			h.place = name
		}
		a.homes = append(a.homes, h)
	}
	err := configErrors(a.spec.Name, errors.Join(errs...))
	if len(problems) > 0 {
		return errors.Join(err, &IsolationError{App: a.spec.Name, Problems: problems})
	}
	return err
}

func besideRealHome(path string) string {
	homes := slices.DeleteFunc(fspath.RealHomes(), root.Holds)
	switch {
	case fspath.WithinAny(path, homes) && !root.Holds(path):
		return "inside"
	case fspath.AboveAny(path, homes) || filepath.Dir(path) == path:
		return "above"
	}
	return ""
}

// locateHomes gives every home its path, which variables and templates need.
func (a *instance) locateHomes(ctx context.Context) error {
	for i := range a.homes {
		h := &a.homes[i]
		switch h.kind {
		case inScratch:
			h.path = filepath.Join(a.root.Path, h.place)
		case inShared:
			cache, err := a.openCache(ctx, root.Shared, h.name)
			if err != nil {
				return err
			}
			h.path = cache.Path
		}
		a.app.info.Homes[h.name] = h.path
	}
	return nil
}

// makeHomes comes after the fixtures, which may fill a home or put a link on the way to it.
func (a *instance) makeHomes() (err error) {
	for i := range a.homes {
		h := &a.homes[i]
		if h.kind == inScratch {
			if h.path, err = a.inRoot(h.place); err != nil {
				return keyerr.At(err, "homes", h.name)
			}
		}
		existed := fspath.Exists(h.path)
		if err := os.MkdirAll(h.path, 0o755); err != nil && (existed || h.kind == inGiven) {
			return keyerr.At(err, "homes", h.name)
		} else if err != nil {
			return err
		}
		// A given root that was there stays its owner's.
		if h.kind == inShared || h.kind == inGiven && !existed {
			if err := a.account.give(h.path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *instance) homesOf(kind homeKind) (paths []string) {
	for _, h := range a.homes {
		if h.kind == kind {
			paths = append(paths, h.path)
		}
	}
	return paths
}
