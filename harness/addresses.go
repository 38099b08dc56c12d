package harness

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

// addresses returns the variables through which the rest of a stack finds the app.
func (i appInfo) addresses() environ.Vars {
	name := environ.Name(i.Name)
	vars := environ.Vars{name + "_ROOT": i.Root}
	if i.DSN != "" {
		vars[name+"_DSN"] = i.DSN
	}
	if i.Password != "" {
		vars[name+"_PASSWORD"] = i.Password
	}
	for key, port := range i.Ports {
		if key == mainPort {
			vars[name+"_PORT"], vars[name+"_URL"] = strconv.Itoa(port), i.BaseURL
		} else {
			vars[name+"_PORT_"+environ.Name(key)] = strconv.Itoa(port)
		}
	}
	return vars
}

// outline describes the app before it has a root or ports. It serves where only the names of variables matter.
func (s Spec) outline() appInfo {
	info := appInfo{Name: s.Name, Ports: map[string]int{}, DSN: s.DSN}
	for _, key := range s.portKeys() {
		info.Ports[key] = 0
	}
	return s.withLogin(info)
}

// urlAt is the app's URL at an address such as 127.0.0.1:15100.
func (s Spec) urlAt(address string) string { return cmp.Or(s.Scheme, "http") + "://" + address }

// expectedURL is the app's URL until it has answered, or "" if it has none.
func (s Spec) expectedURL(ports map[string]int) string {
	if !s.isServer() {
		return ""
	}
	return s.urlAt("127.0.0.1:" + strconv.Itoa(ports[mainPort]))
}

// A directory holds the addresses of all apps of a stack.
type directory struct {
	apps map[string]appInfo
	// vars are those of all apps, without any name that two apps give.
	vars environ.Vars
	// ambiguous holds the names that two apps give, and the clients' variables that must have no value.
	ambiguous []string
	// hasBuild is set, in an outline, if any of the apps has a build.
	hasBuild bool
}

// newDirectory takes the descriptions of all apps of a stack.
func newDirectory(apps []appInfo) directory {
	d := directory{apps: map[string]appInfo{}, vars: environ.Vars{}}
	givers := map[string]int{}
	for _, info := range apps {
		d.apps[info.Name] = info
		for name, value := range info.addresses() {
			d.vars[name] = value
			givers[name]++
		}
	}
	for name, count := range givers {
		if count > 1 {
			delete(d.vars, name)
			d.ambiguous = append(d.ambiguous, name)
		}
	}
	d.ambiguous = append(d.ambiguous, addClientVariables(d.vars, apps)...)
	return d
}

// outlineDirectory is the directory of a stack that has not started.
func outlineDirectory(specs []Spec) directory {
	apps := make([]appInfo, len(specs))
	for i, spec := range specs {
		apps[i] = spec.outline()
	}
	d := newDirectory(apps)
	d.hasBuild = slices.ContainsFunc(specs, func(s Spec) bool { return len(s.Build) > 0 })
	return d
}

// addTo adds the stack's variables, but for those that vars has.
func (d directory) addTo(vars environ.Vars) {
	for name, value := range d.vars {
		if _, taken := vars[name]; !taken {
			vars[name] = value
		}
	}
}

// clientVariable matches the names through which a suite finds its own app.
var clientVariable = lazy.Regexp(`^(SCRATCH_(URL|DSN|PORT|PORT_\w+|ROOT|CONTROL|SHELL_CONTROL)|PLAYWRIGHT_TEST_BASE_URL)$`)

// callerVariables returns the caller's environment, without the addresses that it has from another stack, as after
// `scratch env`, and that this stack may not replace.
func (d directory) callerVariables() environ.Vars {
	vars := environ.Caller()
	maps.DeleteFunc(vars, func(name, _ string) bool {
		return clientVariable().MatchString(name) || slices.Contains(d.ambiguous, name)
	})
	return vars
}

// without returns the entries of `pass` that the run does not set itself.
func without(pass []string, given environ.Vars) []string {
	return slices.DeleteFunc(slices.Clone(pass), func(name string) bool {
		_, isGiven := given.Lookup(name)
		return isGiven
	})
}

// withEnvNames adds the names of the app's Env to vars, for a check that comes before their values are known.
func (s Spec) withEnvNames(vars environ.Vars) environ.Vars {
	for name := range s.Env {
		vars[environ.Key(name)] = "unknown"
	}
	return vars
}
