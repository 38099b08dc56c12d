package harness

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/apphttp"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
	"github.com/scratchkit/scratchkit/ports"
)

// Check reports every fault of the spec, and of those it needs, that shows
// without starting anything. Each is a [*ConfigError].
func (s Spec) Check() error {
	c := checker{seen: map[string]Spec{}, ports: map[string]string{}}
	c.visit(s, nil)
	return errors.Join(c.errs...)
}

type checker struct {
	seen map[string]Spec
	// ports maps each override variable to the name that gives it.
	ports map[string]string
	errs  []error
}

func (c *checker) visit(s Spec, chain []string) {
	c.seen[s.Name], chain = s, append(chain, s.Name)
	faults := s.faults()
	for _, key := range append([]string{mainPort}, s.Ports...) {
		name := s.portName(key)
		variable := ports.Variable(name)
		if other, ok := c.ports[variable]; ok && other != name && len(faults) == 0 {
			faults.add(fmt.Errorf("the ports %q and %q both give the variable %s; rename one", other, name, variable), "port")
		}
		c.ports[variable] = name
	}
	for i, need := range s.Needs {
		var err error
		if start := slices.Index(chain, need.Name); start >= 0 {
			err = fmt.Errorf("the apps need each other in a cycle: %s -> %s", strings.Join(chain[start:], " -> "), need.Name)
		} else if first, ok := c.seen[need.Name]; !ok {
			c.visit(need, chain)
		} else if !reflect.DeepEqual(first.settings(), need.settings()) {
			err = fmt.Errorf("two different apps are named %q; rename one", need.Name)
		}
		faults.add(err, "needs", strconv.Itoa(i))
	}
	c.errs = append(c.errs, configErrors(s.Name, errors.Join(faults...)))
}

// settings is the spec without what cannot be compared.
func (s Spec) settings() Spec {
	s.Needs, s.Log, s.Progress, s.Runner = nil, nil, nil, nil
	return s
}

type faults []error

func (f *faults) add(err error, key ...string) {
	if err != nil && len(key) > 0 {
		err = keyerr.At(err, key...)
	}
	if err != nil {
		*f = append(*f, err)
	}
}

// checkName accepts what is safe as the name of a folder and part of a variable.
func checkName(name string) error {
	odd := func(c rune) bool {
		return !unicode.In(c, unicode.L, unicode.N, unicode.M) && !strings.ContainsRune("_.-", c)
	}
	if name != "" && utf8.RuneCountInString(name) <= 64 && name[0] != '.' && name[0] != '-' && !strings.ContainsFunc(name, odd) {
		return nil
	}
	return fmt.Errorf("%q cannot be a name; use up to 64 letters, digits, dots, dashes and underscores, with no dot or dash first", name)
}

func (s Spec) faults() (f faults) {
	f.add(checkName(s.Name), "name")
	if !expand.IsName(s.prefix()) {
		f.add(fmt.Errorf("%q cannot start the name of a variable", s.Prefix), "prefix")
	}
	for i, name := range s.Ports {
		if f.add(checkName(name), "ports", strconv.Itoa(i)); name == mainPort {
			f.add(fmt.Errorf("%q stands for the app's first port; choose another name", name), "ports", strconv.Itoa(i))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Homes)) {
		_, err := kindOfHome(s.Homes[name])
		f.add(checkName(name), "homes", name)
		f.add(err, "homes", name)
	}
	if s.Paths != "" {
		f.add(apphttp.CheckPath(s.Paths), "paths")
	} else if len(s.SkipPaths) > 0 {
		f.add(errors.New("skip needs the endpoint's url"), "paths")
	}
	if s.ReadyTimeout < 0 {
		f.add(errors.New("the time is negative"), "ready", "timeout")
	}
	if s.StopGrace < 0 {
		f.add(errors.New("the time is negative"), "stop", "grace")
	}
	_, err := command.ParseSignal(s.StopSignal)
	f.add(err, "stop", "signal")
	_, err = guard.ParseLevel(string(s.Guard))
	f.add(err, "guard")
	f.add(s.Ready.Check())
	f.add(environ.Check(s.Pass, s.Env))
	f.add(toolchain.Check(s.Toolchains))
	f.add(policy.CheckRules(s.Allow, s.Ignore))
	s.checkWords(&f)
	return f
}

// checkWords checks all that expands. Where the variables depend on the caller
// or the machine, any name passes for now.
func (s Spec) checkWords(f *faults) {
	own, err := s.variables(facts{})
	f.add(err)
	layout := environ.Layout("", "", nil)
	known := func(name string) (string, bool) {
		_, isOwn := own[name]
		_, isLayout := layout[name]
		_, isEnv := s.Env[name]
		return "", isOwn || isLayout || isEnv || slices.Contains(s.Pass, name) || len(s.Toolchains) > 0
	}
	words := func(words []string, lookup expand.Lookup, key ...string) {
		_, err := expand.Words(words, lookup)
		if len(words) == 0 || words[0] == "" {
			err = errors.New("the command is empty")
		} else if strings.ContainsRune(strings.Join(words, ""), 0) {
			err = errors.New("a command cannot hold a zero byte")
		}
		f.add(err, key...)
	}
	if len(s.Run) == 0 {
		f.add(errors.New("the app has no command; give it run or platform"), "run")
	} else {
		words(s.Run, known, "run")
	}
	for i, command := range s.Init {
		words(command, known, "init", strconv.Itoa(i))
	}
	for _, command := range s.Ready.Commands() {
		_, err := expand.Words(command, known)
		f.add(err, "ready", "command")
	}
	if len(s.Build) > 0 {
		words(s.Build, expand.AnyName, "build")
	}
	if len(s.Suite) > 0 {
		words(s.Suite, expand.AnyName, "suite")
	}
	for _, c := range s.copies() {
		_, err := expand.Word(c.source, known)
		if c.source == "" {
			err = errors.New("name the file or folder to copy there")
		}
		f.add(err, c.key, c.place)
		f.add(checkPlace(c.place), c.key, c.place)
	}
}

// checkPlace accepts a relative path that stays in the root, links aside.
func checkPlace(place string) error {
	first, _, _ := strings.Cut(filepath.ToSlash(filepath.Clean(place)), "/")
	switch {
	case !filepath.IsLocal(place) || first == "~" || strings.ContainsRune(place, 0):
		return fmt.Errorf("%q is not a place inside the root; use a relative path without .., and home/ for the scratch home", place)
	case strings.EqualFold(first, root.Private):
		return fmt.Errorf("%s is the harness's own folder; choose another place", root.Private)
	}
	return nil
}
