package toolchain

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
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

// playwrightOutputs are the directories beside its configuration that Playwright empties and fills on every run.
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
	// Playwright's own browsers are not on PATH, so the toolchain chromium may have been left out.
	maps.Copy(b.Env, chromium.env)
	b.Probes = append(b.Probes, browserProbes)
	// Under standard a suite may create its outputs anyway, so it only needs permission to replace those of the last
	// run. Go tests get that permission only if the spec names the toolchain.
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

var chromium = toolchain{
	name:     "chromium",
	programs: []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"},
	parts:    []string{"icudtl.dat", "*.pak", "*.bin", "lib*.so*", "locales", "chrome_crashpad_handler"},
	// On Linux, Chromium appends this variable to its command line, however it is started.
	env:       map[string]string{"CHROME_EXTRA_FLAGS": strings.Join(chromiumFlags, " ")},
	caches:    []string{".cache/chromium", ".cache/google-chrome", ".cache/fontconfig", ".cache/mesa_shader_cache"},
	offPath:   func(*builder) bool { return fspath.Exists(puppeteerDir()) },
	setup:     setupChromium,
	inputs:    []string{"/.cache/puppeteer/"},
	alsoFixes: chromiumFixes,
}

var chromiumFlags = []string{
	// Chromium's own sandbox calls chroot, which the guard must refuse, and then aborts.
	"--no-sandbox",
	"--no-first-run",
	"--password-store=basic",
	"--disable-background-networking",
	"--disable-component-update",
	// Chromium signs in at a host that pages use too, so the host cannot be blocked. This replaces it with a port that
	// Chromium refuses to dial.
	"--gaia-url=http://127.0.0.1:9",
	// Unlike --host-resolver-rules and --disable-features, this does not replace the same flag of the user's.
	"'--host-rules=MAP " + strings.Join(chromiumServices, " ~NOTFOUND,MAP ") + " ~NOTFOUND'",
}

// chromiumServices are hosts that the browser looks up in spite of those flags, and that pages do not use. The lookups
// fail inside the browser, so any DNS query that reaches the guard comes from a page, and can be reported.
var chromiumServices = []string{
	"*.gvt1.com", "clients2.google.com", "android.clients.google.com", "mtalk.google.com", "update.googleapis.com",
	"clientservices.googleapis.com", "content-autofill.googleapis.com", "optimizationguide-pa.googleapis.com",
	"passwordsleakcheck-pa.googleapis.com", "safebrowsing.googleapis.com",
	// Chromium tries DNS over HTTPS if the machine uses one of these resolvers.
	"dns.google", "chrome.cloudflare-dns.com", "dns.quad9.net",
}

// browserProbes are accesses that are tolerated only from a browser. The same access by a test or an app is a
// violation.
var browserProbes = decision.Probes{
	Programs: []string{
		"chromium", "chromium-browser", "chromium-headless-shell", "chrome", "chrome-headless-shell", "headless_shell",
		"msedge", "electron",
	},
	Sockets: append([]string{
		"/run/dbus/system_bus_socket", "/var/run/dbus/system_bus_socket", "/run/pulse/native", "/var/run/pulse/native",
	}, SyslogSockets...),
	// This is how Chromium finds out whether IPv6 works.
	Routes:      []string{"[2001:4860:4860::8888]:443"},
	SourcePorts: true,
	Devices:     slices.Concat(GraphicsDevices, []string{"/dev/snd"}),
	Beside:      []string{"extensions"},
}

// SyslogSockets are /dev/log, and where that leads under systemd.
var SyslogSockets = []string{"/dev/log", "/run/systemd/journal/dev-log"}

// GraphicsDevices are what graphics libraries open before they fall back on drawing in software.
var GraphicsDevices = []string{"/dev/dri", "/dev/nvidia*", "/dev/udmabuf", "/dev/dxg"}

// puppeteerDir holds the browsers that Puppeteer has downloaded.
func puppeteerDir() string {
	return callerDir("PUPPETEER_CACHE_DIR", filepath.Join(".cache", "puppeteer"))
}

func setupChromium(_ context.Context, b *builder, _ install) error {
	b.Probes = append(b.Probes, browserProbes)
	if dir := puppeteerDir(); fspath.Exists(dir) {
		b.Env["PUPPETEER_CACHE_DIR"] = dir
		b.allowRead(dir)
	}
	// Under strict, the rest of /etc is closed.
	for _, dir := range []string{"/etc/chromium", "/etc/chromium.d", "/etc/chromium-browser", "/etc/opt/chrome"} {
		if fspath.Exists(dir) {
			b.allowRead(dir)
		}
	}
	return nil
}

func chromiumFixes(v guard.Violation) bool {
	isProbe := slices.Contains(browserProbes.Sockets, v.Target) || slices.Contains(browserProbes.Routes, v.Target) ||
		fspath.CoveredByAny(v.Target, browserProbes.Devices) ||
		v.Op == guard.Bind && (strings.HasPrefix(v.Target, "0.0.0.0:") || strings.HasPrefix(v.Target, "[::]:"))
	return slices.Contains(browserProbes.Programs, v.Process) &&
		(isProbe || v.Reason == guard.ReasonDNS || v.Op == guard.Call && v.Target == "chroot")
}
