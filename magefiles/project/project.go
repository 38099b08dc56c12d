// Package project turns scratch.yaml into the specs of packages harness and
// safetest. A target of your own can load one, change it and run it.
//
// This package checks only the form of the file. The specs check their own meaning, and this package adds the file and
// the line to their errors. Of this repository it may import any package but those of magefiles that use it.
package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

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
	// Dir is where relative paths start: the file's directory, else the one given to Load.
	Dir string

	top      section
	guard    guard.Level
	fallback guard.Level
	prefix   string
	apps     sections
	test     section
	suites   sections
	envFiles map[string]func() (map[string]string, error)
	// malformed is set by an error in the file's structure, which stops every run.
	malformed bool
}

// A section is a part of the file whose errors stop only the runs that use it. It is read once to find those errors,
// and again for each spec that is asked for, so that no two specs share a list or a map.
type section struct {
	name          string
	line          int
	node          *yamltree.Node
	faults        []*Error
	hasUnknownKey bool // an unknown key may be the one that seems to be missing
}

// sections holds the apps or the suites.
type sections struct {
	names  []string // in the order of the file
	byName map[string]*section
}

func (s *sections) add(pair yamltree.Pair) *section {
	if s.byName == nil {
		s.byName = map[string]*section{}
	}
	s.names = append(s.names, pair.Key)
	s.byName[pair.Key] = &section{name: pair.Key, line: pair.Line, node: pair.Value}
	return s.byName[pair.Key]
}

// reread reads a section into the variables of a shape. It drops the errors, which Load has recorded.
func (p *Project) reread(s *section, into shape) {
	if s.node != nil {
		into.read(place{p: &Project{Dir: p.Dir, envFiles: p.envFiles}, owner: new(section)}, s.node)
	}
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
	p := &Project{Dir: dir, envFiles: map[string]func() (map[string]string, error){}}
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
	if p.malformed || len(p.top.faults) > 0 {
		return nil, p.Check()
	}
	return p, nil
}

// Apps lists the names of the apps, in the order of the file.
func (p *Project) Apps() []string { return slices.Clone(p.apps.names) }

// Suites lists the names under test.suites, in the order of the file.
func (p *Project) Suites() []string { return slices.Clone(p.suites.names) }

// App returns the checked spec of an app, with the apps that it needs inside.
func (p *Project) App(name string) (harness.Spec, error) {
	if p.apps.byName[name] == nil {
		return harness.Spec{}, p.unknown("app", name, p.apps.names)
	}
	specs, faults := p.appSpecs([]string{name})
	err := specs[0].Check()
	if err != nil {
		p.explainAddresses(err, specs)
	}
	if err := join(append(faults, p.appFaults(err)...)); err != nil {
		return harness.Spec{}, err
	}
	return specs[0], nil
}

// Specs returns the spec of every app, in the order of the file. Unlike [Project.App] it checks nothing, so the needs
// may form a cycle. An app that several need shares its lists and maps between them.
func (p *Project) Specs() []harness.Spec {
	specs, _ := p.appSpecs(p.apps.names)
	return specs
}

// Test returns the checked spec of the Go unit tests.
func (p *Project) Test() (safetest.Spec, error) { return p.checkedTestSpec(&p.test) }

// Suite returns the checked spec of an entry of test.suites.
func (p *Project) Suite(name string) (safetest.Spec, error) {
	s := p.suites.byName[name]
	if s == nil {
		return safetest.Spec{}, p.unknown("suite", name, p.suites.names)
	}
	return p.checkedTestSpec(s)
}

// Check returns every error in the file, joined in the order of their lines.
func (p *Project) Check() error { return p.check(harness.CheckAll) }

// Diagnose is [Project.Check], and adds the errors that the apps have on this machine. See [harness.Diagnose].
func (p *Project) Diagnose(ctx context.Context) error {
	return p.check(func(specs ...harness.Spec) error { return harness.Diagnose(ctx, specs...) })
}

func (p *Project) check(checkApps func(...harness.Spec) error) error {
	specs, faults := p.appSpecs(p.apps.names)
	tests := []*section{&p.test}
	for _, name := range p.suites.names {
		tests = append(tests, p.suites.byName[name])
	}
	for i, s := range tests {
		spec, found := p.testSpec(s)
		if faults = append(faults, found...); len(spec.Needs) > 0 {
			// The needs of tests are one stack, so each of them may use the variables of the others.
			specs = append(specs, harness.Spec{
				Name: standIn + strconv.Itoa(i), Repo: p.Dir, Prefix: p.prefix, Guard: guard.Env, Needs: spec.Needs,
			})
		}
	}
	faults = slices.Concat(p.top.faults, faults, p.appFaults(checkApps(specs...)))
	return join(faults)
}

func (p *Project) checkedTestSpec(s *section) (safetest.Spec, error) {
	spec, faults := p.testSpec(s)
	if len(faults) > 0 {
		return safetest.Spec{}, join(faults)
	}
	return spec, nil
}

// tests holds what the keys of `test`, or of one of its suites, are read into.
type tests struct {
	spec  safetest.Spec
	needs []string
}

func (p *Project) testSpec(s *section) (safetest.Spec, []*Error) {
	t := tests{spec: safetest.Spec{Name: s.name, Repo: p.Dir, Fallback: p.fallback}}
	if s == &p.test {
		p.reread(s, testShape(&t))
	} else {
		p.reread(s, suiteShape(&t))
	}
	spec := t.spec
	spec.Guard = cmp.Or(spec.Guard, p.guard)
	yieldToCaller(spec.EnvDefaults, spec.Pass)

	var errs []error
	refuse := func(why string, key ...string) {
		errs = append(errs, &harness.ConfigError{App: s.name, Key: key, Err: errors.New(why)})
	}
	if s != &p.test && len(spec.Run) == 0 {
		refuse("a suite needs the command of its runner", "run")
	}
	var needs []string
	for i, name := range t.needs {
		if p.apps.byName[name] == nil {
			hint := words.Hint(name, p.apps.names)
			refuse(fmt.Sprintf("there is no app %q; %s", name, hint), "needs", strconv.Itoa(i))
		} else if !slices.Contains(needs, name) {
			needs = append(needs, name)
		}
	}
	specs, ofApps := p.appSpecs(needs)
	spec.Needs = slices.Clip(specs[:len(needs)])
	owner := func(name string) *section {
		if name == s.name {
			return s
		}
		return cmp.Or(p.apps.byName[name], s)
	}
	return spec, slices.Concat(s.faults, ofApps, p.locateFaults(errors.Join(append(errs, spec.Check())...), owner))
}

func (p *Project) unknown(kind, name string, known []string) error {
	if p.File == "" {
		return &harness.ConfigError{Err: fmt.Errorf("no %s %q: there is no scratch.yaml in %s or above "+
			"it in its checkout; scratch init writes one", kind, name, p.Dir)}
	}
	return &harness.ConfigError{Err: fmt.Errorf("%s has no %s %q; %s", p.File, kind, name, words.Hint(name, known))}
}
