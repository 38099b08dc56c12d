package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

var golang = toolchain{
	name:     "go",
	programs: []string{"go", "gofmt"},
	parts:    []string{"pkg/tool"},
	project:  []string{".go-version", ".hg", ".svn", ".bzr", ".fslckout", "_FOSSIL_"},
	env:      map[string]string{"GOPROXY": "off", "GOTOOLCHAIN": "local"},
	setup:    setupGo,

	processes: []string{"go"},
	outputs:   []string{"/go-build/"},
	inputs:    []string{"/go-build/", "/pkg/mod/", "/.goenv/", "/installs/go/", "/installs/golang/"},
}

func setupGo(ctx context.Context, b *builder, in install) error {
	config, err := telemetryOff(b)
	if err != nil || in.program == "" {
		return err
	}
	// go env itself must not download a toolchain, or write telemetry to the real home.
	quiet := []string{"GOPROXY=off", "GONOPROXY=none", "XDG_CONFIG_HOME=" + config}
	if dir, err := os.UserConfigDir(); err == nil && os.Getenv("GOENV") == "" {
		quiet = append(quiet, "GOENV="+filepath.Join(dir, "go", "env"))
	}
	out, err := b.output(ctx, quiet, in.program, "env", "-json", "GOROOT", "GOMODCACHE", "GOCACHE")
	if err != nil {
		return fmt.Errorf("%w; make `go env` work in %s", err, b.req.Dir)
	}
	var env struct{ GOROOT, GOMODCACHE, GOCACHE string }
	if err := json.Unmarshal(out, &env); err != nil {
		return fmt.Errorf("read what `%s env -json` printed: %w", in.program, err)
	}

	b.allowRead(env.GOROOT, env.GOMODCACHE)
	// go.mod may have chosen another version than the one on PATH.
	if bin := filepath.Join(env.GOROOT, "bin"); fspath.Exists(bin) && fspath.Resolve(env.GOROOT) != prefix(in.program) {
		b.Path = append([]string{bin}, b.Path...)
	}
	if filepath.IsAbs(env.GOMODCACHE) && !b.tooBroad(env.GOMODCACHE) {
		b.Env["GOMODCACHE"] = env.GOMODCACHE
		// Clones of private modules record their URLs, which may hold a token.
		addNew(&b.Hidden, filepath.Join(fspath.Resolve(env.GOMODCACHE), "cache", "vcs"))
		// go tries to cache version lists there, and works without them.
		addNew(&b.Ignore.Write, filepath.Join(env.GOMODCACHE, "cache"))
	}
	if b.req.Test || b.req.Account != nil || !filepath.IsAbs(env.GOCACHE) || b.tooBroad(env.GOCACHE) {
		b.Env["GOCACHE"], err = b.cacheDir("go-build")
		return err
	}
	// With a cache of its own, a first `go run` would compile the standard library.
	b.Env["GOCACHE"] = env.GOCACHE
	addNew(&b.Write, env.GOCACHE)
	return nil
}

// telemetryOff writes go's mode file, because no variable turns telemetry off. It returns the config folder.
func telemetryOff(b *builder) (string, error) {
	config := ".config"
	switch runtime.GOOS {
	case "darwin":
		config = filepath.Join("Library", "Application Support")
	case "windows":
		config = filepath.Join("AppData", "Roaming")
	}
	dir := filepath.Join(config, "go", "telemetry")
	return filepath.Join(b.req.Home, config), b.mkdirIn(b.req.Home, dir, func(root *os.Root) error {
		return root.WriteFile(filepath.Join(dir, "mode"), []byte("off\n"), 0o644)
	})
}
