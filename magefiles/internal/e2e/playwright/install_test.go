//go:build integration && linux

// Package playwright tests the npm package, as installed from `npm pack`, with the real Playwright.
package playwright

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// nodeModules holds the packed package, and the versions of its lock file.
func nodeModules(t *testing.T) string {
	t.Helper()
	world.Need(t, "npm")
	source := world.Repo("harness/playwright")
	files, err := filepath.Glob(source + "/*.*")
	require.NoError(t, err)
	sum := sha256.New()
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		sum.Write(data)
	}
	return world.CachedOnce(t, fmt.Sprintf("npm-playwright-%.6x", sum.Sum(nil)), func(dir string) error {
		var lock struct {
			Version  string
			Packages map[string]struct{ Version string }
		}
		data, err := os.ReadFile(source + "/package-lock.json")
		if err == nil {
			err = json.Unmarshal(data, &lock)
		}
		if err != nil {
			return err
		}
		install := []string{"install", "--prefix", dir, "./scratchkit-playwright-" + lock.Version + ".tgz"}
		for _, name := range []string{"@playwright/test", "@types/node", "typescript"} {
			install = append(install, name+"@"+lock.Packages["node_modules/"+name].Version)
		}
		if err := world.Host(dir, nil, "npm", "pack", source); err != nil {
			return err
		}
		return world.Npm(dir, install...)
	}) + "/node_modules"
}

// install makes the checkout a Playwright project, with scratch on PATH.
func install(t *testing.T, w *world.World) {
	t.Helper()
	world.ScratchBin(t)
	w.Symlink(nodeModules(t), "node_modules")
	w.Write("package.json", `{"private": true}`)
	// Playwright loads its compiler only for a file that is not in this cache.
	w.Env["PWTEST_CACHE_DIR"] = w.UserCache("playwright-transforms")
}

// needBrowser skips without Chromium. As root, it also gives the world a private network.
func needBrowser(t *testing.T, w *world.World) {
	t.Helper()
	world.Need(t, "chromium")
	if os.Geteuid() == 0 {
		w.PrivateNetwork()
	}
}

// playwright is the runner itself, with no npm above it.
func playwright(args ...string) []string {
	return append([]string{"node_modules/.bin/playwright", "test"}, args...)
}
