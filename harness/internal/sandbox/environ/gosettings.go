package environ

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SavedGoSettings reads what `go env -w` wrote for the caller.
func SavedGoSettings() Vars {
	file := os.Getenv("GOENV")
	if dir, err := os.UserConfigDir(); file == "" && err == nil {
		file = filepath.Join(dir, "go", "env")
	}
	if file == "off" {
		return nil
	}
	data, _ := os.ReadFile(file) // most users have none
	return Parse(strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' }))
}

// goBuildSettings are the caller's variables that say how to build, and hold no secret.
const goBuildSettings = `
	GOROOT GOPATH GOCACHE GOCACHEPROG GOMODCACHE GOTMPDIR GOFLAGS GOWORK GOTOOLCHAIN
	GO111MODULE GOEXPERIMENT GOFIPS140 GOMAXPROCS
	GOOS GOARCH GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64 GOWASM GO_EXTLINK_ENABLED
	AR CC CXX FC GCCGO PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH
	LD_LIBRARY_PATH SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET`

func isGoBuildSetting(name string) bool {
	return slices.Contains(strings.Fields(goBuildSettings), name) || slices.ContainsFunc(
		[]string{"CGO_", "NIX_CC", "NIX_BINTOOLS", "NIX_CFLAGS", "NIX_LDFLAGS", "NIX_HARDENING"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// GoBuildSettings returns those variables, from the caller's environment or else from `go env -w`.
func GoBuildSettings() Vars {
	vars := Vars{}
	for _, settings := range []Vars{SavedGoSettings(), Caller()} {
		for name, value := range settings {
			if value != "" && isGoBuildSetting(name) {
				vars[name] = value
			}
		}
	}
	return vars
}

// GoSettingsForChildren returns the build settings for a go that tests or a suite start: the caller's, except where go
// finds or writes its files. With other settings it would build other code, and miss the caller's build cache.
func GoSettingsForChildren() Vars {
	vars := GoBuildSettings()
	for _, place := range []string{"GOROOT", "GOPATH", "GOCACHE", "GOCACHEPROG", "GOMODCACHE", "GOTMPDIR"} {
		delete(vars, place)
	}
	return vars
}

// DisableGoTestCache makes go run every test, for tests that depend on a server, which go cannot know of. It changes
// two variables, as a Makefile may replace one of them.
func (v Vars) DisableGoTestCache() {
	v["GOFLAGS"] = strings.TrimSpace("-count=1 " + v["GOFLAGS"]) // a later -count still wins
	// GODEBUG is part of the key of every test result, and of no build's. Programs ignore a setting that is unknown.
	v["GODEBUG"] = strings.TrimSuffix("scratchrun="+rand.Text()+","+v["GODEBUG"], ",")
}
