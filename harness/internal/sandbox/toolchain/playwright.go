package toolchain

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var playwright = toolchain{
	name:     "playwright",
	includes: []*toolchain{&node, &chromium},
	caches:   []string{".cache/ms-playwright"},
	offPath: func(b *builder) bool {
		return b.hasNodePackage("playwright-core") || b.hasNodePackage("@playwright/test") ||
			fspath.Exists(playwrightBrowsers())
	},
	setup: setupPlaywright,

	inputs:  []string{"/ms-playwright/"},
	outputs: []string{"/playwright-report/", "/test-results/.last-run.json/"},
}

// playwrightOutputs are the folders beside its configuration that Playwright empties and fills on every run.
var playwrightOutputs = []string{"test-results", "playwright-report", "blob-report"}

// playwrightBrowsers is where the caller's `playwright install` puts browsers.
func playwrightBrowsers() string {
	if dir := os.Getenv("PLAYWRIGHT_BROWSERS_PATH"); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	caches := callerDir("XDG_CACHE_HOME", ".cache")
	switch runtime.GOOS {
	case "darwin":
		caches = filepath.Join(fspath.Home(), "Library", "Caches")
	case "windows":
		caches = callerDir("LOCALAPPDATA", filepath.Join("AppData", "Local"))
	}
	return filepath.Join(caches, "ms-playwright")
}

func setupPlaywright(_ context.Context, b *builder, _ install) error {
	if os.Getenv("PLAYWRIGHT_BROWSERS_PATH") == "0" {
		b.Env["PLAYWRIGHT_BROWSERS_PATH"] = "0" // the browsers are in node_modules
	} else if dir := playwrightBrowsers(); fspath.Exists(dir) {
		b.Env["PLAYWRIGHT_BROWSERS_PATH"] = dir
		b.allowRead(dir)
		// Once a month Playwright notes that it has checked a browser's libraries. It carries on if it cannot.
		browsers, _ := os.ReadDir(dir)
		for _, browser := range browsers {
			addNew(&b.Ignore.Write, filepath.Join(fspath.Resolve(dir), browser.Name(), "DEPENDENCIES_VALIDATED"))
		}
	}
	if !b.unnamed {
		for _, dir := range b.projectDirs() {
			if dir == b.req.Dir || hasPlaywrightConfig(dir) {
				b.allowOutputs(dir, playwrightOutputs...)
			}
		}
		return nil
	}
	// Its own browsers are on no PATH, so the toolchain chromium may have been left out.
	maps.Copy(b.Env, chromium.env)
	b.Probes = append(b.Probes, browserProbes)
	// Under standard a suite may create its outputs anyway, so it only lacks leave to replace those of the last run.
	// Go tests do not get that unasked.
	for _, dir := range b.projectDirs() {
		for _, name := range playwrightOutputs {
			if b.req.Go == nil && hasPlaywrightConfig(dir) && fspath.Exists(filepath.Join(dir, name)) {
				b.allowOutputs(dir, name)
			}
		}
	}
	return nil
}

func hasPlaywrightConfig(dir string) bool {
	return slices.ContainsFunc([]string{"ts", "js", "mts", "mjs", "cts", "cjs"}, func(extension string) bool {
		return fspath.Exists(filepath.Join(dir, "playwright.config."+extension))
	})
}
