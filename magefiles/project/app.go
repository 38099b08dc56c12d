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
	"github.com/scratchkit/scratchkit/harness/ready"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
	"github.com/scratchkit/scratchkit/platform"
	"github.com/scratchkit/scratchkit/ports"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

type app struct {
	section
	spec     harness.Spec
	needs    []string
	platform platform.Options
	ready    probes
}

type probes struct {
	http, log string
	tcp       *bool // nil if the file does not say
	command   []string
}

// noTCP reports that tcp is switched off with no probe in its place, which would mean tcp.
func (r probes) noTCP() bool {
	return r.tcp != nil && !*r.tcp && r.http == "" && r.log == "" && len(r.command) == 0
}

func (r probes) probe() (none ready.Probe) {
	var all []ready.Probe
	if r.tcp != nil && *r.tcp {
		all = append(all, ready.TCP())
	}
	if r.http != "" {
		all = append(all, ready.HTTP(r.http))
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
func (p *Project) specWithNeeds(root *app) (harness.Spec, []*Error) {
	var (
		faults []*Error
		errs   []error
		chain  []string
		done   = map[*app]harness.Spec{}
		visit  func(*app) harness.Spec
	)
	visit = func(a *app) harness.Spec {
		if spec, ok := done[a]; ok {
			return spec
		}
		spec, err := p.specWithoutNeeds(a)
		faults, errs = append(faults, a.faults...), append(errs, err)
		chain = append(chain, a.name)
		for i, name := range a.needs {
			need := p.app(name)
			switch start := slices.Index(chain, name); {
			case need == nil:
				err = fmt.Errorf("there is no app %q; %s", name, words.Hint(name, p.Apps()))
			case start >= 0:
				err = fmt.Errorf("the apps need each other in a cycle: %s -> %s", strings.Join(chain[start:], " -> "),
					name)
			default:
				spec.Needs = append(spec.Needs, visit(need))
				continue
			}
			errs = append(errs, &harness.ConfigError{App: a.name, Key: []string{"needs", strconv.Itoa(i)}, Err: err})
		}
		chain = chain[:len(chain)-1]
		done[a] = spec
		return spec
	}
	spec := visit(root)
	err := errors.Join(append(errs, spec.Check())...)
	return spec, append(faults, p.locateFaults(err, func(name string) *section {
		if a := p.app(name); a != nil {
			return &a.section
		}
		return &root.section
	})...)
}

// specWithoutNeeds gives the spec of an app without its needs.
func (p *Project) specWithoutNeeds(a *app) (harness.Spec, error) {
	spec := a.spec
	spec.Name, spec.Repo, spec.Prefix, spec.Ready = a.name, p.Dir, p.prefix, a.ready.probe()
	if spec.Guard == "" {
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
	cloneRules(&spec.Allow, &spec.Ignore)

	if n, _ := child(a.node, "platform"); n == nil || n.Kind == yamltree.Null {
		if a.ready.noTCP() {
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
