package toolchain

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var errNotInstalled = errors.New("not installed")

// Others prepares the toolchains that the request does not name, as the policy standard gives them to tests.
// It leaves out one that is missing or broken, since most tests use none of them.
func Others(ctx context.Context, req Request) []Kit { return others(ctx, req, false) }

// Survey returns the paths that Others would grant, as far as they show without making a file or starting a process.
func Survey(ctx context.Context, req Request) []Kit { return others(ctx, req, true) }

func others(ctx context.Context, req Request, surveying bool) (kits []Kit) {
	blank := newBuilder(req)
	for _, t := range known {
		if slices.Contains(withIncluded(req.Names), t.name) {
			continue
		}
		b := *blank
		b.Kit = Kit{Name: t.name, Env: map[string]string{}}
		b.unnamed, b.surveying = true, surveying
		if b.add(ctx, t) != nil {
			continue
		}
		// Outside the real home tests may read anything, so a project file there keeps its content.
		b.Hidden = slices.DeleteFunc(b.Hidden, func(path string) bool { return !fspath.WithinAny(path, b.homes) })
		kits = append(kits, b.Kit)
	}
	return kits
}

// HomeCaches lists the folders of a home that toolchains fill on their own.
func HomeCaches(home string) (dirs []string) {
	for _, t := range known {
		for _, name := range t.caches {
			dirs = append(dirs, filepath.Join(home, name))
		}
	}
	return dirs
}
