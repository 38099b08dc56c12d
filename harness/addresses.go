package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
	"github.com/scratchkit/scratchkit/harness/internal/tree"
)

// addresses returns the variables through which the rest of a stack finds the app.
func (i appInfo) addresses() environ.Vars {
	name := environ.Name(i.Name)
	vars := environ.Vars{name + "_ROOT": i.Root}
	if i.DSN != "" {
		vars[name+"_DSN"] = i.DSN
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
	return info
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
	// overridesNothing is set for a stack that may have been written when an app got only the variables of its direct
	// needs. It must still mean the same, so the variables of the other apps replace no value and no default.
	overridesNothing bool
	// hasBuild is set if any of the apps has a build.
	hasBuild bool
}

// newDirectory takes the specs and the descriptions of all apps of a stack.
func newDirectory(specs []Spec, apps []appInfo) directory {
	d := directory{apps: map[string]appInfo{}, vars: environ.Vars{}}
	d.overridesNothing = !slices.ContainsFunc(specs, Spec.usesStackKeys)
	d.hasBuild = slices.ContainsFunc(specs, func(s Spec) bool { return len(s.Build) > 0 })
	givers := map[string]int{}
	for _, info := range apps {
		d.apps[info.Name] = info
		for name, value := range info.addresses() {
			d.vars[name] = value
			givers[name]++
		}
	}
	maps.DeleteFunc(d.vars, func(name, _ string) bool { return givers[name] > 1 })
	return d
}

// outlineDirectory is the directory of a stack that has not started.
func outlineDirectory(specs []Spec) directory {
	apps := make([]appInfo, len(specs))
	for i, spec := range specs {
		apps[i] = spec.outline()
	}
	return newDirectory(specs, apps)
}

// usesStackKeys reports whether the spec has a setting that is as new as the variables of a whole stack.
func (s Spec) usesStackKeys() bool {
	return s.Kind != "" || s.isGroup() || len(s.Suites) > 0 || s.Snapshot != nil || len(s.Reset) > 0 || s.DSN != ""
}

// addTo adds the stack's variables, but for those that vars has. In a stack that overrides nothing it also leaves out
// those for which hasValue reports true.
func (d directory) addTo(vars environ.Vars, hasValue func(name string) bool) {
	for name, value := range d.vars {
		if _, taken := vars[name]; !taken && (!d.overridesNothing || !hasValue(name)) {
			vars[name] = value
		}
	}
}

// addForApp is addTo for an app's own environment.
func (d directory) addForApp(vars environ.Vars, s Spec, repo string) {
	text := fmt.Sprint(s.Run, s.Init, s.Ready.Commands(), s.Dir, s.Env, s.Fixtures, s.Templates, s.Allow, s.Ignore)
	if d.overridesNothing && repo != "" {
		text += s.defaultsInTemplates(vars, repo)
	}
	d.addTo(vars, func(name string) bool { return slices.Contains(s.Pass, name) || hasDefault(text, name) })
}

// addForCaller is addTo for a command that also gets the caller's variables.
func (d directory) addForCaller(vars environ.Vars, words []string) {
	caller, text := environ.Caller(), strings.Join(words, " ")
	d.addTo(vars, func(name string) bool {
		_, isSet := caller.Lookup(name)
		return isSet || hasDefault(text, name)
	})
}

var defaulted = lazy.Regexp(`\$\{\w+:-`)

// defaultsInTemplates returns the start of each ${NAME:-default} in the app's templates.
func (s Spec) defaultsInTemplates(vars environ.Vars, repo string) (found string) {
	for _, source := range s.Templates {
		// A source that cannot be read is left to the copy, which reports that.
		if source, _ = expand.Word(source, vars.Lookup); source != "" {
			source = fspath.Abs(repo, fspath.Tilde(source, fspath.Home()))
			_ = tree.CheckTexts(context.Background(), source, func(text string) (string, error) {
				found += strings.Join(defaulted().FindAllString(text, -1), "")
				return text, nil
			})
		}
	}
	return found
}

func hasDefault(text, name string) bool {
	return strings.Contains(text, ":-") && strings.Contains(text, "${"+name+":-")
}
