package project

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/stacks"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
	"github.com/scratchkit/scratchkit/platform"
	"github.com/scratchkit/scratchkit/ports"
)

type app struct {
	section
	spec     harness.Spec
	needs    []string
	platform platform.Options
	use      use
	ready    probes
}

type probes struct {
	http, log string
	options   ready.HTTPOptions
	tcp       *bool // nil if the file does not say
	command   []string
}

// noTCP reports that tcp is switched off with no probe in its place, which would mean tcp.
func (r probes) noTCP() bool {
	return r.tcp != nil && !*r.tcp && r.http == "" && r.log == "" && len(r.command) == 0
}

// optionWithoutHTTP returns a key that needs an http probe, if there is none.
func (r probes) optionWithoutHTTP() string {
	switch {
	case r.http == "" && len(r.options.Headers) > 0:
		return "headers"
	case r.http == "" && len(r.options.Status) > 0:
		return "status"
	}
	return ""
}

func (r probes) probe() (none ready.Probe) {
	var all []ready.Probe
	if r.tcp != nil && *r.tcp {
		all = append(all, ready.TCP())
	}
	if r.http != "" {
		all = append(all, ready.HTTPWith(r.http, r.options))
	}
	if r.log != "" {
		all = append(all, ready.Log(r.log))
	}
	if len(r.command) > 0 {
		all = append(all, ready.Command(slices.Clone(r.command)...))
	}
	switch len(all) {
	case 0:
		return none
	case 1:
		return all[0]
	}
	return ready.All(all...)
}

// specWithNeeds gives the spec of an app, and the faults of it and of all that it needs.
func (p *Project) specWithNeeds(a *app) (harness.Spec, []*Error) {
	g := needsGraph{p: p, specs: map[*app]harness.Spec{}}
	spec := g.visit(a)
	err := spec.Check()
	for _, other := range p.apps {
		if _, isInStack := g.specs[other]; !isInStack {
			explainAddress(err, other.name, a.name)
		}
	}
	return spec, append(g.faults, p.appFaults(a, errors.Join(append(g.errs, err)...))...)
}

// explainAddress adds the cause to each error about a variable of an app that is outside the stack of top.
func explainAddress(err error, outside, top string) {
	unknown := "unknown variable $" + strings.ToUpper(strings.ReplaceAll(outside, "-", "_"))
	for _, one := range splitJoined(err) {
		config, ok := errors.AsType[*harness.ConfigError](one)
		if ok && slices.ContainsFunc([]string{"_URL;", "_PORT;", "_PORT_", "_ROOT;", "_DSN;"}, func(end string) bool {
			return strings.Contains(config.Err.Error(), unknown+end)
		}) {
			const format = "%w\n%s is not in the stack of %s; add it to needs, or run an app that needs both"
			config.Err = fmt.Errorf(format, config.Err, outside, top)
		}
	}
}

// checkApps gives the faults of all apps. It first checks each with only its direct needs, because checking the whole
// graph below every app takes cubic time. An app that fails may only have lacked the variables of the rest of a stack.
func (p *Project) checkApps() []*Error {
	g := needsGraph{p: p, specs: map[*app]harness.Spec{}}
	var faults []*Error
	suspects := map[string]bool{}
	for _, a := range p.apps {
		known := len(g.errs)
		spec := g.visit(a)
		spec.Needs = slices.Clone(spec.Needs)
		for i := range spec.Needs {
			spec.Needs[i].Needs = nil
		}
		if slices.ContainsFunc(splitJoined(spec.Check()), func(err error) bool {
			config, ok := errors.AsType[*harness.ConfigError](err)
			return !ok || config.App == a.name
		}) {
			suspects[a.name] = true
		}
		faults = append(faults, p.appFaults(a, errors.Join(g.errs[known:]...))...)
	}
	for _, spec := range stacks.Holding(p.Specs(), suspects) {
		faults = append(faults, p.appFaults(p.app(spec.Name), spec.Check())...)
	}
	return append(g.faults, faults...)
}

// appFaults locates each error in the app that it names, or else in the given one.
func (p *Project) appFaults(fallback *app, err error) []*Error {
	return p.locateFaults(err, func(name string) *section { return &cmp.Or(p.app(name), fallback).section })
}

// needsGraph makes the specs of apps, each once, and collects their errors.
type needsGraph struct {
	p     *Project
	specs map[*app]harness.Spec
	// chain names the apps that are being visited, to find cycles.
	chain []string
	// faults were found while the file was read. errs have no line yet.
	faults []*Error
	errs   []error
}

func (g *needsGraph) visit(a *app) harness.Spec {
	if spec, ok := g.specs[a]; ok {
		return spec
	}
	spec, err := g.p.specWithoutNeeds(a)
	g.faults, g.errs = append(g.faults, a.faults...), append(g.errs, err)
	g.chain = append(g.chain, a.name)
	for i, name := range a.needs {
		need := g.p.app(name)
		switch start := slices.Index(g.chain, name); {
		case need == nil:
			err = fmt.Errorf("there is no app %q; %s", name, words.Hint(name, g.p.Apps()))
		case start >= 0:
			cycle := strings.Join(g.chain[start:], " -> ")
			err = fmt.Errorf("the apps need each other in a cycle: %s -> %s", cycle, name)
		default:
			spec.Needs = append(spec.Needs, g.visit(need))
			continue
		}
		g.errs = append(g.errs, &harness.ConfigError{App: a.name, Key: []string{"needs", strconv.Itoa(i)}, Err: err})
	}
	if len(a.needs) > 0 && len(spec.Needs) == 0 && len(spec.Run) == 0 {
		spec.Run = []string{"group"} // so that the check reports the bad needs, but not a missing command
	}
	g.chain = g.chain[:len(g.chain)-1]
	g.specs[a] = spec
	return spec
}

// specWithoutNeeds gives the spec of an app without its needs.
func (p *Project) specWithoutNeeds(a *app) (harness.Spec, error) {
	spec := a.spec
	spec.Name, spec.Repo, spec.Prefix, spec.Ready = a.name, p.Dir, p.prefix, a.ready.probe()
	spec.Fallback = p.fallback
	if spec.Guard == "" && p.guard != guard.Hook { // that level is only for test runners
		spec.Guard = p.guard
	}
	for _, m := range []*map[string]string{&spec.Fixtures, &spec.Templates, &spec.Homes, &spec.Env} {
		*m = maps.Clone(*m)
	}
	spec.Init = slices.Clone(spec.Init)
	for i := range spec.Init {
		cloneLists(&spec.Init[i])
	}
	cloneLists(&spec.Build, &spec.Run, &spec.Suite, &spec.Ports, &spec.Pass, &spec.Toolchains, &spec.SkipPaths)
	cloneLists(&spec.Literal, &spec.Artifacts)
	cloneLists(&spec.Reset)
	if spec.Snapshot != nil {
		spec.Snapshot = &harness.Snapshot{Inputs: slices.Clone(spec.Snapshot.Inputs), Expires: spec.Snapshot.Expires}
	}
	cloneRules(&spec.Allow, &spec.Ignore)
	spec.Suites = cloneSuites(spec.Suites)

	if key := a.ready.optionWithoutHTTP(); key != "" {
		return spec, &harness.ConfigError{App: a.name, Key: []string{"ready", key},
			Err: errors.New("this belongs to an http probe; give ready.http its path")}
	}
	if a.sets("use") && len(a.use.args) > 0 && len(spec.Run) > 0 &&
		shellOption.MatchString(strings.Join(spec.Run[:len(spec.Run)-1], " ")+" ") {
		return spec, &harness.ConfigError{App: a.name, Key: []string{"args"},
			Err: errors.New("run is a script, which takes no args; write them in run")}
	}
	if err := a.applyService(&spec); err != nil {
		return spec, err
	}
	if !a.sets("platform") {
		if a.ready.noTCP() && spec.Kind != harness.Worker && spec.Kind != harness.Job {
			return spec, &harness.ConfigError{App: a.name, Key: []string{"ready", "tcp"},
				Err: errors.New("without tcp, nothing says when the app is up; give http, log or command")}
		}
		return spec, nil
	}
	if len(spec.Run) > 0 {
		return spec, &harness.ConfigError{App: a.name, Key: []string{"run"},
			Err: errors.New("platform makes the command; remove one of the two, or use platform.args")}
	}
	options := a.platform
	options.App = spec
	filled, err := options.Spec()
	if err != nil {
		// Set a placeholder, so that the check reports the app's other errors but not a missing command.
		spec.Run = []string{"platform"}
		return spec, err
	}
	return filled, nil
}

// checkPortNames finds ports of different apps that share an override variable. A spec's own
// check cannot, because it sees only the apps that it needs.
func (p *Project) checkPortNames() {
	first := map[string]string{}
	for _, a := range p.apps {
		main := cmp.Or(a.spec.Port, a.name)
		names := []string{main}
		for _, port := range a.spec.Ports {
			names = append(names, main+"-"+port)
		}
		for _, name := range names {
			variable := ports.Variable(name)
			if other, ok := first[variable]; ok && other != name {
				at := place{p: p, owner: &a.section, path: []string{"port"}}
				a.faults = append(a.faults, at.fault(a.line,
					"the ports %q and %q both give the variable %s; rename one", other, name, variable))
			}
		}
		for _, name := range names {
			first[ports.Variable(name)] = cmp.Or(first[ports.Variable(name)], name)
		}
	}
}

// use holds an app's keys `use` and `args`.
type use struct {
	service *services.Service
	args    []string
}

func serviceName(to *use) shape {
	s := scalar("choice", "the name of a service", func(name string) error {
		service, ok := services.Lookup(name)
		if !ok {
			return fmt.Errorf("there is no service %q; %s", name, words.Hint(name, services.Names()))
		}
		to.service = &service
		return nil
	})
	s.choices = services.Names()
	return s
}

// sets reports whether the file gives the app a value for a key.
func (a *app) sets(key string) bool {
	n, _ := child(a.node, key)
	return n != nil && n.Kind != yamltree.Null
}

// applyService fills in what the app's service gives and the app does not set itself.
func (a *app) applyService(spec *harness.Spec) error {
	// With a placeholder, the check reports the app's other errors but not a missing command.
	placeholder := []string{"use"}
	refuse := func(key, why string) error {
		spec.Run = placeholder
		return &harness.ConfigError{App: a.name, Key: []string{key}, Err: errors.New(why)}
	}
	switch {
	case !a.sets("use") && a.sets("args"):
		return refuse("args", "these are for the service that use names; put the app's own arguments in run")
	case !a.sets("use"):
		return nil
	case a.sets("platform"):
		return refuse("use", "platform makes the command too; remove one of the two")
	case a.use.service == nil:
		spec.Run = placeholder // the name has been reported
		return nil
	}
	service := a.use.service.Spec(a.name)
	fill(a, "run", &spec.Run, service.Run)
	fill(a, "init", &spec.Init, service.Init)
	fill(a, "dir", &spec.Dir, service.Dir)
	fill(a, "dsn", &spec.DSN, service.DSN)
	fill(a, "user", &spec.User, service.User)
	fill(a, "snapshot", &spec.Snapshot, service.Snapshot)
	spec.Run, spec.Software = append(spec.Run, a.use.args...), service.Software
	spec.Login = service.Login
	if spec.Ready.IsZero() {
		spec.Ready = service.Ready
	}
	spec.ReadyTimeout = cmp.Or(spec.ReadyTimeout, service.ReadyTimeout)
	spec.StopSignal = cmp.Or(spec.StopSignal, service.StopSignal)
	spec.StopForReset = cmp.Or(spec.StopForReset, service.StopForReset)
	spec.StopGrace = cmp.Or(spec.StopGrace, service.StopGrace)

	// The service's commands need these, so the app's own are added to them.
	maps.Copy(service.Env, spec.Env)
	maps.Copy(service.Homes, spec.Homes)
	spec.Env, spec.Homes = service.Env, service.Homes
	for _, port := range service.Ports {
		if !slices.Contains(spec.Ports, port) {
			spec.Ports = append(spec.Ports, port)
		}
	}
	return nil
}

// fill sets a field unless the app sets its key, even to an empty value.
func fill[T any](a *app, key string, field *T, value T) {
	if !a.sets(key) {
		*field = value
	}
}
