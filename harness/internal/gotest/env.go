package gotest

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
)

// buildEnv builds the environment of the go command itself: offline, with the
// user's caches and build settings, and otherwise a scratch home.
func (d *Driver) buildEnv() (environ.Vars, error) {
	dir := filepath.Join(d.box.Root.Path, "go")
	vars, err := environ.Scratch(filepath.Join(dir, "home"), filepath.Join(dir, "tmp"), nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(vars, environ.GoBuildSettings())
	if vars["GOCACHEPROG"] != "" {
		addCacheProgramVariables(vars)
	}
	if vars["GOPATH"] == "" && fspath.Home() != "" {
		vars["GOPATH"] = filepath.Join(fspath.Home(), "go")
	}
	if cache, err := os.UserCacheDir(); err == nil && vars["GOCACHE"] == "" {
		vars["GOCACHE"] = filepath.Join(cache, "go-build")
	}
	var dropped []string
	if vars["GOFLAGS"], dropped = cleanGoFlags(vars["GOFLAGS"]); len(dropped) > 0 {
		d.box.Spec.Progress.Notice("left out of GOFLAGS: " + strings.Join(dropped, ", "))
	}
	// With GOPRIVATE set, GOPROXY=off alone would still download.
	maps.Copy(vars, environ.Vars{
		"GOENV": "off", "GOPROXY": "off", "GONOPROXY": "none", "GONOSUMDB": "*", "GOVCS": "*:off",
	})

	// Only a file turns telemetry off, and with it the upload process.
	telemetry := filepath.Join(dir, "telemetry")
	vars["TEST_TELEMETRY_DIR"] = telemetry
	if err := os.Mkdir(telemetry, 0o700); err != nil {
		return nil, err
	}
	return vars, os.WriteFile(filepath.Join(telemetry, "mode"), []byte("off"), 0o600)
}

// addCacheProgramVariables gives go the caller's home and variables, because a cache program inherits go's and may
// need any of them to find its store. Tests get none of them.
func addCacheProgramVariables(vars environ.Vars) {
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"} {
		delete(vars, name)
	}
	for name, value := range environ.Caller() {
		isTemporary := name == "TMPDIR" || name == "TMP" || name == "TEMP"
		if !isTemporary && name != "GOCOVERDIR" && name != "GODEBUG" && !strings.HasPrefix(name, "SCRATCH") {
			vars[name] = value
		}
	}
}
