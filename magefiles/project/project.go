// Package project turns scratch.yaml into the specs of packages harness and
// safetest. A target of your own can load one, change it and run it.
package project

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/safetest"
	"github.com/scratchkit/scratchkit/internal/yamltree"
	"github.com/scratchkit/scratchkit/magefiles/internal/words"
)

// Project is a loaded scratch.yaml. Every spec that it returns is a copy that
// the caller may change, and every error gives exit code 2 in [harness.ExitCode].
type Project struct {
	// File is the absolute path of the file. It is empty if there is none.
	File string
	// Dir is where relative paths start: the file's folder, else the one given to Load.
	Dir string

	top       section
	guard     guard.Level
	fallback  guard.Level
	prefix    string
	apps      []*app
	test      suite
	suites    []*suite
	malformed bool
}

// A section is a part of the file whose errors stop only the runs that use it.
type section struct {
	name          string
	line          int
	node          *yamltree.Node
	faults        []*Error
	hasUnknownKey bool // an unknown key may be the one that seems to be missing
}

type suite struct {
	section
	spec safetest.Spec
}

// Load reads the scratch.yaml or scratch.yml in dir or the nearest directory above it, up to the top of the git
// checkout or worktree. With no such file the project has no apps and the default test policy.
//
// It fails on an unknown key, a value of the wrong kind or a bad top-level
// value, and then lists every fault in the file. Other faults are reported only for
// the app or suite that has them, and in [Project.Check].
func Load(dir string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, &harness.ConfigError{Err: fmt.Errorf("find scratch.yaml: %w", err)}
	}
	p := &Project{Dir: dir}
	if p.File, err = yamltree.FindInCheckout(dir, "scratch"); err != nil {
		return nil, fileErrors(err)
	}
	if p.File == "" {
		return p, nil
	}
	p.Dir = filepath.Dir(p.File)
	if p.top.node, err = yamltree.Load(p.File); err != nil {
		return nil, fileErrors(err)
	}
	fileShape(p).read(place{p: p, owner: &p.top}, p.top.node)
	p.checkPortNames()
	if p.malformed || len(p.top.faults) > 0 {
		return nil, p.Check()
	}
	return p, nil
}

// Apps lists the names of the apps, in the order of the file.
func (p *Project) Apps() []string {
	var names []string
	for _, a := range p.apps {
		names = append(names, a.name)
	}
	return names
}

// Suites lists the names under test.suites, in the order of the file.
func (p *Project) Suites() []string {
	var names []string
	for _, s := range p.suites {
		names = append(names, s.name)
	}
	return names
}

// App returns the checked spec of an app, with the apps that it needs inside.
func (p *Project) App(name string) (harness.Spec, error) {
	a := p.app(name)
	if a == nil {
		return harness.Spec{}, p.unknown("app", name, p.Apps())
	}
	spec, faults := p.specWithNeeds(a)
	if len(faults) > 0 {
		return harness.Spec{}, join(faults)
	}
	return spec, nil
}

// Specs returns the spec of every app, in the order of the file. Unlike [Project.App] it checks nothing, so it is
// quick for any number of apps. An app that several need shares its lists and maps between them.
func (p *Project) Specs() []harness.Spec {
	g := needsGraph{p: p, specs: map[*app]harness.Spec{}}
	specs := make([]harness.Spec, len(p.apps))
	for i, a := range p.apps {
		specs[i] = g.visit(a)
	}
	return specs
}

// Test returns the checked spec of the Go unit tests.
func (p *Project) Test() (safetest.Spec, error) { return p.checked(&p.test) }

// Suite returns the checked spec of an entry of test.suites.
func (p *Project) Suite(name string) (safetest.Spec, error) {
	s := p.suite(name)
	if s == nil {
		return safetest.Spec{}, p.unknown("suite", name, p.Suites())
	}
	return p.checked(s)
}

// Check returns every fault in the file, joined in the order of their lines.
func (p *Project) Check() error {
	faults := slices.Concat(p.top.faults, p.checkApps())
	for _, s := range append([]*suite{&p.test}, p.suites...) {
		_, found := p.testSpec(s)
		faults = append(faults, found...)
	}
	return join(faults)
}

func (p *Project) checked(s *suite) (safetest.Spec, error) {
	spec, faults := p.testSpec(s)
	if len(faults) > 0 {
		return safetest.Spec{}, join(faults)
	}
	return spec, nil
}

func (p *Project) testSpec(s *suite) (safetest.Spec, []*Error) {
	spec := s.spec
	spec.Name, spec.Repo, spec.Fallback = s.name, p.Dir, p.fallback
	if spec.Guard == "" {
		spec.Guard = p.guard
	}
	spec.Env = maps.Clone(spec.Env)
	spec.Programs = slices.Clone(spec.Programs)
	for i := range spec.Programs {
		rule := &spec.Programs[i]
		rule.Pins = maps.Clone(rule.Pins)
		cloneLists(&rule.Run, &rule.From, &rule.Pass)
	}
	cloneLists(&spec.Run, &spec.Packages, &spec.Modules, &spec.Sources, &spec.Lease, &spec.Pass, &spec.Toolchains)
	cloneRules(&spec.Allow, &spec.Ignore)

	err := spec.Check()
	if s != &p.test && len(spec.Run) == 0 && !hasKey(err, "run") {
		err = errors.Join(err, &harness.ConfigError{
			App: s.name, Key: []string{"run"}, Err: errors.New("a suite needs the command of its runner"),
		})
	}
	return spec, append(slices.Clone(s.faults), p.locateFaults(err, func(string) *section { return &s.section })...)
}

func (p *Project) app(name string) *app {
	if i := slices.IndexFunc(p.apps, func(a *app) bool { return a.name == name }); i >= 0 {
		return p.apps[i]
	}
	return nil
}

func (p *Project) suite(name string) *suite {
	if i := slices.IndexFunc(p.suites, func(s *suite) bool { return s.name == name }); i >= 0 {
		return p.suites[i]
	}
	return nil
}

func (p *Project) unknown(kind, name string, known []string) error {
	if p.File == "" {
		return &harness.ConfigError{Err: fmt.Errorf("no %s %q: there is no scratch.yaml in %s or above "+
			"it in its checkout; scratch init writes one", kind, name, p.Dir)}
	}
	return &harness.ConfigError{Err: fmt.Errorf("%s has no %s %q; %s", p.File, kind, name, words.Hint(name, known))}
}

func cloneLists(lists ...*[]string) {
	for _, list := range lists {
		*list = slices.Clone(*list)
	}
}

func cloneRules(rules ...*guard.Rules) {
	for _, r := range rules {
		cloneLists(&r.Read, &r.Write, &r.List, &r.Create, &r.Connect, &r.Bind, &r.Signal, &r.Call)
	}
}
