package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
)

// variables gathers what the harness sets, and notes two settings that give one name.
type variables struct {
	vars   environ.Vars
	owners map[string]string
	faults []error
}

func newVariables() *variables { return &variables{vars: environ.Vars{}, owners: map[string]string{}} }

func (v *variables) set(name, value, owner string, key ...string) {
	if other, taken := v.owners[name]; taken {
		v.faults = append(v.faults, keyerr.At(fmt.Errorf("%s and %s both give the variable %s; rename one", other, owner, name), key...))
	}
	v.vars[name], v.owners[name] = value, owner
}

func (s Spec) prefix() string { return environ.Name(cmp.Or(s.Prefix, "FLEET")) }

func (s Spec) homeVariable(name string) string { return s.prefix() + "_" + environ.Name(name) + "_DIR" }

// facts are the values behind the variables. With none, only the names are of use.
type facts struct {
	self        appInfo
	needs       []appInfo
	repo, build string
}

// variables is what the harness adds to the app's scratch environment.
func (s Spec) variables(f facts) (environ.Vars, error) {
	const harness = "the harness"
	v := newVariables()
	v.set("SCRATCH_ROOT", f.self.Root, harness)
	v.set("SCRATCH_BUILD", f.build, harness)
	v.set("SCRATCH_REPO", f.repo, harness)
	if s.prefix() != "SCRATCH" {
		v.set(s.prefix()+"_ROOT", f.self.Root, "the prefix", "prefix")
	}
	v.set("PORT", strconv.Itoa(f.self.Ports[mainPort]), harness)
	for i, name := range s.Ports {
		v.set("PORT_"+environ.Name(name), strconv.Itoa(f.self.Ports[name]), fmt.Sprintf("port %q", name), "ports", strconv.Itoa(i))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Homes)) {
		v.set(s.homeVariable(name), f.self.Homes[name], fmt.Sprintf("home %q", name), "homes", name)
	}
	s.addNeeds(v, f)
	return v.vars, errors.Join(v.faults...)
}

func (s Spec) addNeeds(v *variables, f facts) {
	for i, need := range s.Needs {
		if slices.IndexFunc(s.Needs, func(other Spec) bool { return other.Name == need.Name }) < i {
			continue
		}
		var info appInfo
		if i < len(f.needs) {
			info = f.needs[i]
		}
		known := len(v.faults)
		set := func(suffix, value string) {
			v.set(environ.Name(need.Name)+suffix, value, fmt.Sprintf("app %q", need.Name), "needs", strconv.Itoa(i))
		}
		set("_PORT", strconv.Itoa(info.Ports[mainPort]))
		set("_URL", info.BaseURL)
		set("_ROOT", info.Root)
		for _, name := range need.Ports {
			set("_PORT_"+environ.Name(name), strconv.Itoa(info.Ports[name]))
		}
		v.faults = v.faults[:min(len(v.faults), known+1)] // one clash says it all
	}
}

// suiteVariables is what the harness adds to the caller's environment for the suite.
func (s Spec) suiteVariables(f facts) environ.Vars {
	v := newVariables()
	s.addNeeds(v, f)
	maps.Copy(v.vars, environ.Vars{
		"SCRATCH_URL": f.self.BaseURL, "PLAYWRIGHT_TEST_BASE_URL": f.self.BaseURL,
		"SCRATCH_ROOT": f.self.Root, "SCRATCH_CONTROL": f.self.Control,
		"SCRATCH_REPO": f.repo, "SCRATCH_BUILD": f.build,
		"SCRATCH_PORT": strconv.Itoa(f.self.Ports[mainPort]),
	})
	for _, name := range s.Ports {
		v.vars["SCRATCH_PORT_"+environ.Name(name)] = strconv.Itoa(f.self.Ports[name])
	}
	return v.vars
}

func (a *instance) facts() facts {
	f := facts{self: a.app.describe(), repo: a.repo, build: a.private("build")}
	for _, need := range a.needs {
		f.needs = append(f.needs, need.app.describe())
	}
	return f
}

// asCaller gives the words and the variables of a build or a suite.
func asCaller(words []string, dir string, more environ.Vars) ([]string, environ.Vars, error) {
	vars := environ.Caller()
	maps.Copy(vars, more)
	vars["PWD"] = dir
	args, err := expand.Words(words, vars.Lookup)
	if unknown, ok := errors.AsType[*expand.UnknownError](err); ok {
		unknown.Advice = "this command gets your own variables and " + strings.Join(slices.Sorted(maps.Keys(more)), ", ") + ", but not the app's. Export it"
	}
	return args, vars, err
}
