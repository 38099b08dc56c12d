package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
)

// variables gathers what the harness sets, and an error for any two settings that give the same name.
type variables struct {
	vars   environ.Vars
	owners map[string]string
	errs   keyedErrors
}

func newVariables() *variables { return &variables{vars: environ.Vars{}, owners: map[string]string{}} }

func (v *variables) set(name, value, owner string, key ...string) {
	if other, taken := v.owners[name]; taken {
		v.errs.add(fmt.Errorf("%s and %s both give the variable %s; rename one", other, owner, name), key...)
	}
	v.vars[name], v.owners[name] = value, owner
}

func (s Spec) prefix() string { return environ.Name(cmp.Or(s.Prefix, "FLEET")) }

func (s Spec) homeVariable(name string) string { return s.prefix() + "_" + environ.Name(name) + "_DIR" }

// facts are the values behind the variables. Where only their names matter, an outline of the stack is enough.
type facts struct {
	self        appInfo
	stack       directory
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
	if s.isServer() {
		v.set("PORT", strconv.Itoa(f.self.Ports[mainPort]), harness)
	}
	for i, name := range s.Ports {
		port := strconv.Itoa(f.self.Ports[name])
		v.set("PORT_"+environ.Name(name), port, fmt.Sprintf("port %q", name), "ports", strconv.Itoa(i))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Homes)) {
		v.set(s.homeVariable(name), f.self.Homes[name], fmt.Sprintf("home %q", name), "homes", name)
	}
	maps.Copy(v.vars, s.displayVariables(f.self))
	maps.Copy(v.vars, s.displaySettings())
	s.addNeeds(v, f)
	f.stack.addTo(v.vars)
	return v.vars, errors.Join(v.errs...)
}

// addNeeds adds the variables of the direct needs. Unlike those of the rest of the stack, they must not clash.
func (s Spec) addNeeds(v *variables, f facts) {
	seen := map[string]bool{}
	for i, need := range s.Needs {
		if seen[need.Name] {
			continue
		}
		seen[need.Name] = true
		known, addresses := len(v.errs), f.stack.apps[need.Name].addresses()
		for _, name := range slices.Sorted(maps.Keys(addresses)) {
			v.set(name, addresses[name], fmt.Sprintf("app %q", need.Name), "needs", strconv.Itoa(i))
		}
		v.errs = v.errs[:min(len(v.errs), known+1)] // report one clash for each app
	}
}

// suiteVariables is what the harness adds to the caller's environment for the suite.
func (s Spec) suiteVariables(f facts) environ.Vars {
	v := newVariables()
	s.addNeeds(v, f)
	maps.Copy(v.vars, environ.Vars{
		"SCRATCH_ROOT": f.self.Root, "SCRATCH_CONTROL": f.self.Control,
		"SCRATCH_REPO": f.repo, "SCRATCH_BUILD": f.build,
	})
	if s.isServer() {
		maps.Copy(v.vars, environ.Vars{
			"SCRATCH_URL": f.self.BaseURL, "PLAYWRIGHT_TEST_BASE_URL": f.self.BaseURL,
			"SCRATCH_PORT": strconv.Itoa(f.self.Ports[mainPort]),
		})
	}
	for _, name := range s.Ports {
		v.vars["SCRATCH_PORT_"+environ.Name(name)] = strconv.Itoa(f.self.Ports[name])
	}
	if s.DSN != "" {
		v.vars["SCRATCH_DSN"] = f.self.DSN
	}
	maps.Copy(v.vars, s.displayVariables(f.self))
	f.stack.addTo(v.vars)
	return v.vars
}
