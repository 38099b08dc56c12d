package gotest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// buildSettings are the caller's variables that say how to build, and hold no secret.
const buildSettings = `
	GOROOT GOPATH GOCACHE GOCACHEPROG GOMODCACHE GOTMPDIR GOFLAGS GOWORK GOTOOLCHAIN
	GO111MODULE GOEXPERIMENT GOFIPS140 GOMAXPROCS
	GOOS GOARCH GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64 GOWASM GO_EXTLINK_ENABLED
	AR CC CXX FC GCCGO PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH
	LD_LIBRARY_PATH SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET`

func isBuildSetting(name string) bool {
	return slices.Contains(strings.Fields(buildSettings), name) || slices.ContainsFunc(
		[]string{"CGO_", "NIX_CC", "NIX_BINTOOLS", "NIX_CFLAGS", "NIX_LDFLAGS", "NIX_HARDENING"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// buildEnv builds the environment of the go command itself: offline, with the
// user's caches and build settings, and otherwise a scratch home.
func (d *Driver) buildEnv() (environ.Vars, error) {
	dir := filepath.Join(d.box.Root.Path, "go")
	vars, err := environ.Scratch(filepath.Join(dir, "home"), filepath.Join(dir, "tmp"), nil)
	if err != nil {
		return nil, err
	}
	for _, settings := range []environ.Vars{environ.SavedGoSettings(), environ.Caller()} {
		for name, value := range settings {
			if value != "" && isBuildSetting(name) {
				vars[name] = value
			}
		}
	}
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
		d.box.Spec.Notice("left out of GOFLAGS: " + strings.Join(dropped, ", "))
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

// settingsForChildren returns the build settings for a go that tests start: the user's, except where go finds or writes
// its files.
func settingsForChildren(vars environ.Vars) environ.Vars {
	places := []string{"GOROOT", "GOPATH", "GOCACHE", "GOCACHEPROG", "GOMODCACHE", "GOTMPDIR"}
	settings := maps.Clone(vars)
	maps.DeleteFunc(settings, func(name, value string) bool {
		return value == "" || !isBuildSetting(name) || slices.Contains(places, name)
	})
	return settings
}
