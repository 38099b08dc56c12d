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
	"github.com/scratchkit/scratchkit/internal/joined"
	"github.com/scratchkit/scratchkit/internal/lazy"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
	"github.com/scratchkit/scratchkit/platform"
)

// An app holds what the keys of one app are read into. Most go straight into its spec.
type app struct {
	*section
	spec     harness.Spec
	needs    []string
	platform platform.Options
	use      string
	args     []string
	ready    probes
}

// probes holds the keys of `ready`.
type probes struct {
	http, log string
	options   ready.HTTPOptions
	tcp       *bool // nil if the file does not say
	command   []string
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
		all = append(all, ready.Command(r.command...))
	}
	switch len(all) {
	case 0:
		return none
	case 1:
		return all[0]
	}
	return ready.All(all...)
}

// standIn replaces a command or an app that has been reported as wrong or missing. The check of the spec then finds the
// app's other errors, and not that one again.
const standIn = "missing.stand-in"

// appSpecs returns the specs of the named apps, followed by those of all that they need. The errors are those in the
// form of their keys. The needs may form a cycle, which the check of the specs reports.
func (p *Project) appSpecs(names []string) (specs []harness.Spec, faults []*Error) {
	// A hint compares a name with those of all apps, so only the first errors get one.
	const maxHints = 20
	index, missing := map[string]int{}, 0
	for i, name := range names {
		index[name] = i
	}
	var needs [][]string
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		a := &app{section: p.apps.byName[queue[0]]}
		p.reread(a.section, appShape(a))
		errs := []error{p.complete(a)}
		for i, name := range a.needs {
			if _, isQueued := index[name]; isQueued {
				continue
			}
			if p.apps.byName[name] != nil {
				index[name], queue = len(index), append(queue, name)
				continue
			}
			problem := fmt.Sprintf("there is no app %q", name)
			if missing++; missing <= maxHints {
				problem += "; " + words.Hint(name, p.apps.names)
			}
			errs = append(errs, a.refuse(problem, "needs", strconv.Itoa(i)))
		}
		if len(a.needs) > 0 {
			a.spec.Needs = make([]harness.Spec, len(a.needs))
		}
		specs, needs = append(specs, a.spec), append(needs, a.needs)
		faults = append(append(faults, a.faults...), p.appFaults(errors.Join(errs...))...)
	}
	// Every copy of a spec shares its list of needs, so the lists can be filled in any order.
	for i, spec := range specs {
		for j, name := range needs[i] {
			if at, exists := index[name]; exists {
				spec.Needs[j] = specs[at]
			} else {
				spec.Needs[j] = harness.Spec{Name: standIn, Kind: harness.Job, Run: []string{standIn}, Guard: guard.Env}
			}
		}
	}
	return specs, faults
}

var unknownAddress = lazy.Regexp(`unknown variable \$(\w+)_(URL;|PORT[;_]|ROOT;|DSN;)`)

// explainAddresses adds the cause to each error about a variable of an app that is outside a stack.
// The first spec is the top of that stack.
func (p *Project) explainAddresses(err error, stack []harness.Spec) {
	prefix := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	outside := map[string]string{}
	for _, name := range p.apps.names {
		outside[prefix(name)] = name
	}
	for _, spec := range stack {
		delete(outside, prefix(spec.Name))
	}
	for _, one := range joined.Split(err) {
		config, ok := errors.AsType[*harness.ConfigError](one)
		if match := unknownAddress().FindStringSubmatch(one.Error()); ok && match != nil && outside[match[1]] != "" {
			const format = "%w\n%s is not in the stack of %s; add it to needs, or run an app that needs both"
			config.Err = fmt.Errorf(format, config.Err, outside[match[1]], stack[0].Name)
		}
	}
}

// complete adds to an app's spec what the top level gives, and the keys that are not fields of a spec.
func (p *Project) complete(a *app) error {
	spec := &a.spec
	spec.Name, spec.Repo, spec.Prefix, spec.Fallback = a.name, p.Dir, p.prefix, p.fallback
	if spec.Guard == "" && p.guard != guard.Hook { // that level is only for test runners
		spec.Guard = p.guard
	}
	spec.Ready = a.ready.probe()
	yieldToCaller(spec.EnvDefaults, spec.Pass)
	for _, suite := range spec.Suites {
		yieldToCaller(suite.EnvDefaults, suite.Pass)
	}
	err := a.checkCombinations()
	switch {
	case err != nil:
	case a.sets("use"):
		a.applyService()
	case a.sets("platform"):
		var filled harness.Spec
		a.platform.App = *spec
		if filled, err = a.platform.Spec(); err == nil {
			*spec = filled
		}
	}
	hasPort := spec.Kind != harness.Worker && spec.Kind != harness.Job
	if err == nil && hasPort && a.ready.tcp != nil && spec.Ready.IsZero() {
		err = a.refuse("without tcp, nothing says when the app is up; give http, log or command", "ready", "tcp")
	}
	if len(spec.Run) == 0 && (a.sets("use") || a.sets("args") || a.sets("platform")) {
		spec.Run = []string{standIn}
	}
	return err
}

// checkCombinations refuses the combinations of keys that a spec has no way to hold.
func (a *app) checkCombinations() error {
	const needsHTTP = "this belongs to an http probe; give ready.http its path"
	service, _ := services.Lookup(a.use)
	usualPort := strconv.Itoa(service.UsualPort)
	switch run := a.spec.Run; {
	case service.UsualPort != 0 && !a.sets("port") && slices.Contains(a.spec.Ports, usualPort):
		return a.refuse("these are further ports, on which the server does not listen; write `port: "+usualPort+"`",
			"ports")
	case a.ready.http == "" && len(a.ready.options.Headers) > 0:
		return a.refuse(needsHTTP, "ready", "headers")
	case a.ready.http == "" && len(a.ready.options.Status) > 0:
		return a.refuse(needsHTTP, "ready", "status")
	case a.sets("args") && !a.sets("use"):
		return a.refuse("these are for the service that use names; put the app's own arguments in run", "args")
	case a.sets("use") && a.sets("platform"):
		return a.refuse("platform makes the command too; remove one of the two", "use")
	case len(a.args) > 0 && len(run) > 0 && shellOption.MatchString(strings.Join(run[:len(run)-1], " ")+" "):
		return a.refuse("run is a script, which takes no args; write them in run", "args")
	}
	return nil
}

func (a *app) refuse(why string, key ...string) error {
	return &harness.ConfigError{App: a.name, Key: key, Err: errors.New(why)}
}

// sets reports whether the file gives the app a value for a key.
func (a *app) sets(key string) bool {
	n, _ := child(a.node, key)
	return n != nil && n.Kind != yamltree.Null
}

// applyService fills in what the app's service gives and the app does not set itself.
func (a *app) applyService() {
	found, exists := services.Lookup(a.use)
	if !exists {
		// The name has been reported. The keys that only a service takes are no further faults.
		a.spec.Version, a.spec.Database, a.spec.Username, a.spec.Password, a.spec.Seed = "", "", "", nil, nil
		return
	}
	spec, service := &a.spec, found.Spec(a.name)
	fill(a, "run", &spec.Run, service.Run)
	fill(a, "init", &spec.Init, service.Init)
	fill(a, "dir", &spec.Dir, service.Dir)
	fill(a, "dsn", &spec.DSN, service.DSN)
	fill(a, "user", &spec.User, service.User)
	fill(a, "snapshot", &spec.Snapshot, service.Snapshot)
	spec.Run, spec.Software = append(spec.Run, a.args...), service.Software
	spec.Login, spec.Databases, spec.Provision = service.Login, service.Databases, service.Provision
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
}

// fill sets a field unless the app sets its key, even to an empty value.
func fill[T any](a *app, key string, field *T, value T) {
	if !a.sets(key) {
		*field = value
	}
}
