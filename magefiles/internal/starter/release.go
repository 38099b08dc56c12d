package starter

import (
	"cmp"
	"path/filepath"
	"runtime"
	"runtime/debug"
)

const (
	module = "github.com/scratchkit/scratchkit"
	mage   = "github.com/magefile/mage"
	// A test holds these two to go.mod.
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

// tools are the arguments of the `go get` that adds mage and the toolkit.
func (r Release) tools() []string {
	version := r.Version
	switch {
	case r.Checkout != "":
		version = "v0.0.0"
	case version == "(devel)":
		version = "latest"
	}
	return []string{"get", "-tool", module + "/magefiles/cmd/scratch@" + version, mage + "@" + mageVersion}
}
