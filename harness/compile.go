package harness

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/event"
	"github.com/scratchkit/scratchkit/harness/internal/stack/plan"
	"github.com/scratchkit/scratchkit/ports"
)

// Check reports every error in the spec, and in those it needs, that shows
// without starting anything. Each is a [*ConfigError].
func (s Spec) Check() error {
	_, err := compile(s)
	return err
}

// CheckAll is [Spec.Check] for all the apps of a project, and reports each error once. An app may use the variables of
// an app that it does not need, if they are in the stack of every app that needs it and that nothing else needs.
func CheckAll(specs ...Spec) error { return compileAll(specs).err() }

// compile validates a spec and all that it needs, and fills in the defaults. It does no I/O, and takes time in
// proportion to the size of the specs. What depends on the machine or the caller is left to the preflight.
func compile(top Spec) (*plan.App, error) {
	c := newCompiler(top)
	main := c.byName[top.Name].app
	stack := plan.Outlines(main.Stack())
	for _, u := range c.units {
		u.applyEnvDefaults(stack)
		u.errs.Add(u.checkVariables(stack))
	}
	return main, c.err()
}

// compileAll is compile for specs that may belong to several stacks.
func compileAll(specs []Spec) *compiler {
	c := newCompiler(specs...)
	failures := c.checkInStacks(func(apps []*plan.App) func(*unit) error {
		stack := plan.Outlines(apps)
		return func(u *unit) error {
			u.applyEnvDefaults(stack)
			return u.checkVariables(stack)
		}
	})
	for u, err := range failures {
		u.errs.Add(err)
	}
	return c
}

// A compiler walks the graph of needs.
type compiler struct {
	// units has each app after those that it needs.
	units  []*unit
	byName map[string]*unit
	// chain names the apps that are being visited, each of which needs the next.
	chain []string
	// portNames maps the variable that overrides a port to that port's name.
	portNames map[string]string
	// fixedPorts maps each fixed port to the app that has it.
	fixedPorts map[int]string
}

// newCompiler compiles the specs and their needs, but does not check their variables.
func newCompiler(specs ...Spec) *compiler {
	c := &compiler{byName: map[string]*unit{}, portNames: map[string]string{}, fixedPorts: map[int]string{}}
	for _, spec := range specs {
		if _, err := c.need(spec, &plan.App{Runner: command.Supervised}); err != nil {
			c.byName[spec.Name].errs.Add(err, "name")
		}
	}
	return c
}

func (c *compiler) err() error {
	var errs []error
	for _, u := range c.units {
		errs = append(errs, event.ConfigErrors(u.spec.Name, u.errs.Err()))
	}
	return errors.Join(errs...)
}

// checkInStacks runs a check that depends on an app's stack, and returns the error of each app that fails it.
// newCheck makes the check for the apps of one stack.
//
// To check every stack would take quadratic time. So each app is first checked with only its direct needs. An app that
// fails there may only have lacked the variables of other apps, and is checked again in the largest stacks that
// hold it.
func (c *compiler) checkInStacks(newCheck func([]*plan.App) func(*unit) error) map[*unit]error {
	suspects, holdsSuspect, isNeeded := map[*plan.App]*unit{}, map[*plan.App]bool{}, map[*plan.App]bool{}
	for _, u := range c.units {
		if newCheck(append(slices.Clone(u.app.Needs), u.app))(u) != nil {
			suspects[u.app], holdsSuspect[u.app] = u, true
		}
		for _, need := range u.app.Needs {
			isNeeded[need], holdsSuspect[u.app] = true, holdsSuspect[u.app] || holdsSuspect[need]
		}
	}
	failures := map[*unit]error{}
	for _, top := range c.units {
		if isNeeded[top.app] || !holdsSuspect[top.app] || len(failures) == len(suspects) {
			continue
		}
		apps := top.app.Stack()
		check := newCheck(apps)
		for _, a := range apps {
			if u := suspects[a]; u != nil && failures[u] == nil {
				if err := check(u); err != nil {
					failures[u] = err
				}
			}
		}
	}
	return failures
}

// visit compiles a spec and its needs. user is the app that needs it.
func (c *compiler) visit(s Spec, user *plan.App) *unit {
	u := &unit{spec: s, depth: len(c.chain) + 1}
	c.byName[s.Name], c.chain = u, append(c.chain, s.Name)
	u.compile()
	inherit(u.app, user)
	for _, port := range u.app.Ports {
		variable := ports.Variable(port.Name)
		if other, ok := c.portNames[variable]; ok && other != port.Name && len(u.errs) == 0 {
			const format = "the ports %q and %q both give the variable %s; rename one"
			u.errs.Add(fmt.Errorf(format, other, port.Name, variable), "port")
		}
	}
	for _, port := range u.app.Ports { // checkVariables finds a clash within one app
		c.portNames[ports.Variable(port.Name)] = port.Name
		if other, taken := c.fixedPorts[port.Fixed]; taken && port.Fixed != 0 {
			key := "ports"
			if port.Key == plan.MainPort {
				key = "port"
			}
			const format = "app %q has the fixed port %d already; in one stack, a port can mean only one thing"
			u.errs.Add(fmt.Errorf(format, other, port.Fixed), key)
		}
		c.fixedPorts[port.Fixed] = s.Name
	}
	added := map[*unit]bool{}
	for i, spec := range s.Needs {
		need, err := c.need(spec, u.app)
		if u.errs.Add(err, "needs", strconv.Itoa(i)); err == nil && !added[need] {
			added[need], u.app.Needs = true, append(u.app.Needs, need.app)
		}
	}
	u.depth, c.chain, c.units = 0, c.chain[:len(c.chain)-1], append(c.units, u)
	return u
}

// need returns the unit for a spec, which it compiles unless that has been done.
func (c *compiler) need(spec Spec, user *plan.App) (*unit, error) {
	known := c.byName[spec.Name]
	switch {
	case known == nil:
		return c.visit(spec, user), nil
	case known.depth > 0:
		names := c.chain[known.depth-1:]
		if len(names) > 20 {
			names = slices.Concat(names[:10], []string{fmt.Sprintf("(%d more)", len(names)-15)}, names[len(names)-5:])
		}
		cycle := strings.Join(names, " -> ")
		return nil, fmt.Errorf("the apps need each other in a cycle: %s -> %s", cycle, spec.Name)
	case !reflect.DeepEqual(known.spec.comparable(), spec.comparable()):
		return nil, fmt.Errorf("two different apps are named %q; rename one", spec.Name)
	}
	return known, nil
}

// inherit fills in what a need takes from the app that needs it.
func inherit(a, from *plan.App) {
	a.Repo, a.Base, a.Keep = cmp.Or(a.Repo, from.Repo), cmp.Or(a.Base, from.Base), cmp.Or(a.Keep, from.Keep)
	a.Fallback = cmp.Or(a.Fallback, from.Fallback)
	if a.Runner == nil {
		a.Runner = from.Runner
	}
	if a.Progress == nil {
		a.Progress = from.Progress
	}
}

// comparable is the spec without what cannot be compared.
func (s Spec) comparable() Spec {
	s.Needs, s.Log, s.Progress, s.Runner = nil, nil, nil, nil
	return s
}

var errNegative = errors.New("the time is negative")
