package starter

import (
	"cmp"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

const (
	module  = "github.com/scratchkit/scratchkit"
	command = module + "/magefiles/cmd/scratch"
	mage    = "github.com/magefile/mage"
	// A test checks that these two match go.mod.
	mageVersion = "v1.17.2"
	goVersion   = "1.26.0"
)

// Release is a copy of the toolkit that a repo can depend on.
type Release struct {
	Version string
	// Checkout is set when no proxy or git URL serves this copy.
	Checkout string
}

// Running describes the toolkit in this binary.
func Running() Release {
	r, fetched := Release{Version: "(devel)"}, false
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				r.Version, fetched = cmp.Or(m.Version, r.Version), m.Sum != "" && m.Replace == nil
			}
		}
	}
	if _, file, _, ok := runtime.Caller(0); ok && !fetched && filepath.IsAbs(file) {
		if dir := filepath.Join(file, "../../../.."); exists(dir, "go.mod") {
			r.Checkout = dir
		}
	}
	return r
}

// get is the `go get`, without its first word, that adds mage and the toolkit to a
// go.mod. It keeps the versions that are there.
func (r Release) get(mod string) string {
	version := r.Version
	if version == "(devel)" {
		version = "latest"
	}
	return "get -tool " + command + "@" + cmp.Or(required(mod, module), version) + " " + mage + "@" +
		cmp.Or(required(mod, mage), mageVersion)
}

// required is the version of a module in a go.mod, or "".
func required(mod, path string) string {
	for line := range strings.Lines(mod) {
		f := strings.Fields(strings.TrimPrefix(line, "require "))
		if len(f) > 1 && f[0] == path && strings.HasPrefix(f[1], "v") && !slices.Contains(f, "=>") {
			return f[1]
		}
	}
	return ""
}
