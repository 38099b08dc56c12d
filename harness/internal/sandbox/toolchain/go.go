package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

var golang = toolchain{
	name:     "go",
	programs: []string{"go", "gofmt"},
	parts:    []string{"pkg/tool"},
	project:  []string{".go-version", ".hg", ".svn", ".bzr", ".fslckout", "_FOSSIL_"},
	env:      map[string]string{"GOPROXY": "off", "GOTOOLCHAIN": "local"},
	caches: []string{
		".cache/go-build", ".config/go/telemetry", "go/pkg", "Library/Caches/go-build",
		"Library/Application Support/go/telemetry",
	},
	setup: setupGo,

	processes: []string{"go"},
	outputs:   []string{"/go-build/"},
	inputs:    []string{"/go-build/", "/pkg/mod/", "/.goenv/", "/installs/go/", "/installs/golang/"},
}

// GoInstall is what `go env` says about a Go toolchain.
type GoInstall struct {
	GOROOT, GOMODCACHE, GOCACHE string
	// Program is the go command.
	Program string `json:"-"`
}

func setupGo(ctx context.Context, b *builder, in install) error {
	config, err := telemetryOff(b)
	if err != nil || in.program == "" {
		return err
	}
	env := b.req.Go
	if env == nil {
		if env, err = askGo(ctx, b, in.program, config); err != nil {
			return err
		}
	}
	b.allowRead(env.GOROOT, env.GOMODCACHE)
	// go.mod may have chosen another version than the one on PATH.
	if bin := filepath.Join(env.GOROOT, "bin"); fspath.Exists(bin) && fspath.Resolve(env.GOROOT) != prefix(in.program) {
		b.Path = append([]string{bin}, b.Path...)
	}
	modules := env.GOMODCACHE
	if !filepath.IsAbs(modules) || b.tooBroad(modules) {
		modules = ""
	} else {
		// Clones of private modules record their URLs, which may hold a token.
		b.hideCredentials(filepath.Join(fspath.Resolve(modules), "cache", "vcs"))
		// go tries to cache version lists there, and works without them.
		addNew(&b.Ignore.Write, filepath.Join(fspath.Resolve(modules), "cache"))
	}
	settings := map[string]string{"GOPROXY": "off", "GOTOOLCHAIN": "local"}
	if settings["GOCACHE"], err = buildCache(b, env.GOCACHE); err != nil {
		return err
	}
	if b.req.Test {
		maps.Copy(b.Env, b.req.GoSettings)
		return setupGoForTests(b, config, modules, settings)
	}
	if modules != "" {
		settings["GOMODCACHE"] = modules
	}
	maps.Copy(b.Env, settings)
	return nil
}

// buildCache returns the caller's build cache, because with a new cache go would first compile the standard library.
// Another account cannot write to the caller's cache, and gets a cache of its own.
func buildCache(b *builder, callers string) (string, error) {
	if b.req.Account != nil || !filepath.IsAbs(callers) || b.tooBroad(callers) {
		return b.cacheDir("go-build")
	}
	if !fspath.Exists(callers) && !b.surveying {
		// Landlock can open only a directory that exists. A project without Go code should not leave a build cache in
		// the home.
		if b.unnamed && b.req.Go == nil && !b.projectHas("go.mod") || os.MkdirAll(callers, 0o777) != nil {
			return b.cacheDir("go-build")
		}
	}
	addNew(&b.Write, callers)
	addNew(&b.AddOnly, callers)
	return callers, nil
}

// askGo runs go env. config is the scratch home's config directory.
func askGo(ctx context.Context, b *builder, program, config string) (*GoInstall, error) {
	// go env itself must not download a toolchain, or write telemetry to the real home.
	quiet := []string{"GOPROXY=off", "GONOPROXY=none", "XDG_CONFIG_HOME=" + filepath.Join(b.req.Home, config)}
	if dir, err := os.UserConfigDir(); err == nil && os.Getenv("GOENV") == "" {
		quiet = append(quiet, "GOENV="+filepath.Join(dir, "go", "env"))
	}
	out, err := b.output(ctx, quiet, program, "env", "-json", "GOROOT", "GOMODCACHE", "GOCACHE")
	if err != nil {
		return nil, fmt.Errorf("%w; make `go env` work in %s", err, b.req.Dir)
	}
	env := new(GoInstall)
	if err := json.Unmarshal(out, env); err != nil {
		return nil, fmt.Errorf("read what `%s env -json` printed: %w", program, err)
	}
	return env, nil
}

// setupGoForTests sets only what a test can override in the usual way. modules is the user's module cache, or "".
func setupGoForTests(b *builder, config, modules string, settings map[string]string) error {
	settings["GONOSUMDB"] = "*"
	// The paths of modules are part of go's cache keys, so they must be the caller's. GOMODCACHE would stay in force
	// when a test sets GOPATH, so it is used only for a cache that no GOPATH leads to.
	if gopath, ok := strings.CutSuffix(modules, filepath.FromSlash("/pkg/mod")); ok {
		settings["GOPATH"] = gopath
		// go looks for these paths without being asked.
		addNew(&b.Hidden, filepath.Join(fspath.Resolve(gopath), "go.mod"), filepath.Join(fspath.Resolve(gopath), "src"))
	} else if modules != "" {
		settings["GOMODCACHE"] = modules
	}
	if modules != "" {
		// A test with a module cache of its own can fill it from the user's.
		settings["GOPROXY"] = fileURL(filepath.Join(modules, "cache", "download")) + ",off"
	}
	maps.Copy(b.Env, settings)
	// go then finds the mode file even if a test sets HOME and XDG_CONFIG_HOME.
	b.Env["TEST_TELEMETRY_DIR"] = filepath.Join(b.req.Home, config, "go", "telemetry")

	// A test that passes on only PATH and HOME gets the same settings from go's own file.
	settings["GOTMPDIR"] = b.req.Tmp
	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		file.WriteString(name + "=" + settings[name] + "\n")
	}
	return b.mkdirIn(b.req.Home, filepath.Join(config, "go"), func(root *os.Root) error {
		return root.WriteFile(filepath.Join(config, "go", "env"), []byte(file.String()), 0o644)
	})
}

// fileURL spells a directory as an entry of GOPROXY, in which a comma ends the entry.
func fileURL(dir string) string {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
	return strings.ReplaceAll(address.String(), ",", "%2C")
}

// telemetryOff writes go's mode file, because no environment variable turns telemetry off. It returns the config
// directory, relative to the scratch home.
func telemetryOff(b *builder) (string, error) {
	config := ".config"
	switch runtime.GOOS {
	case "darwin":
		config = filepath.Join("Library", "Application Support")
	case "windows":
		config = filepath.Join("AppData", "Roaming")
	}
	dir := filepath.Join(config, "go", "telemetry")
	return config, b.mkdirIn(b.req.Home, dir, func(root *os.Root) error {
		return root.WriteFile(filepath.Join(dir, "mode"), []byte("off\n"), 0o644)
	})
}

// InForeignWorkspace reports whether the go.work that go finds from dir lies above dir's checkout, and lists no module
// of that checkout. In a worktree inside the main checkout, go would then build the code of the main checkout.
func InForeignWorkspace(dir string) bool {
	dir = fspath.Resolve(dir)
	checkout, workspace := fspath.Upward(dir, ".git"), fspath.Upward(dir, "go.work")
	if checkout == "" || workspace == "" || fspath.Within(workspace, checkout) {
		return false
	}
	data, _ := os.ReadFile(filepath.Join(workspace, "go.work"))
	work, err := modfile.ParseWork("go.work", data, nil)
	return err == nil && !slices.ContainsFunc(work.Use, func(use *modfile.Use) bool { // go reports a broken file
		return fspath.Within(fspath.Resolve(fspath.Abs(workspace, use.Path)), checkout)
	})
}
