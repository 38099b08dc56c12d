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

// Check reports every error in the spec, and in those it needs, that shows
// without starting anything. Each is a [*ConfigError].
func (s Spec) Check() error {
	c := checker{seen: map[string]Spec{}, ports: map[string]string{}, stack: outlineDirectory(flatten(s))}
	c.visit(s, nil)
	return errors.Join(c.errs...)
}

type checker struct {
	seen map[string]Spec
	// ports maps each override variable to the name that gives it.
	ports map[string]string
	stack directory
	errs  []error
}

func (c *checker) visit(s Spec, chain []string) {
	c.seen[s.Name] = s
	chain = append(chain, s.Name)
	errs := s.checkOwn(c.stack)
	for _, key := range s.portKeys() {
		name := s.portName(key)
		variable := ports.Variable(name)
		if other, ok := c.ports[variable]; ok && other != name && len(errs) == 0 {
			err := fmt.Errorf("the ports %q and %q both give the variable %s; rename one", other, name, variable)
			errs.add(err, "port")
		}
		c.ports[variable] = name
	}
	for i, need := range s.Needs {
		var err error
		if start := slices.Index(chain, need.Name); start >= 0 {
			cycle := strings.Join(chain[start:], " -> ")
			err = fmt.Errorf("the apps need each other in a cycle: %s -> %s", cycle, need.Name)
		} else if first, ok := c.seen[need.Name]; !ok {
			c.visit(need, chain)
		} else if !reflect.DeepEqual(first.comparable(), need.comparable()) {
			err = fmt.Errorf("two different apps are named %q; rename one", need.Name)
		}
		errs.add(err, "needs", strconv.Itoa(i))
	}
	c.errs = append(c.errs, configErrors(s.Name, errors.Join(errs...)))
}

// comparable is the spec without what cannot be compared.
func (s Spec) comparable() Spec {
	s.Needs, s.Log, s.Progress, s.Runner = nil, nil, nil, nil
	return s
}

// keyedErrors collects errors, each with the key of the setting that caused it.
type keyedErrors []error

func (errs *keyedErrors) add(err error, key ...string) {
	if err != nil && len(key) > 0 {
		err = keyerr.At(err, key...)
	}
	if err != nil {
		*errs = append(*errs, err)
	}
}

// checkName accepts what is safe as the name of a directory and part of a variable.
func checkName(name string) error {
	odd := func(c rune) bool {
		return !unicode.In(c, unicode.L, unicode.N, unicode.M) && !strings.ContainsRune("_.-", c)
	}
	startsWell := name != "" && name[0] != '.' && name[0] != '-'
	if startsWell && utf8.RuneCountInString(name) <= 64 && !strings.ContainsFunc(name, odd) {
		return nil
	}
	const rule = "up to 64 letters, digits, dots, dashes and underscores, with no dot or dash first"
	return fmt.Errorf("%q cannot be a name; use %s", name, rule)
}

// checkOwn checks the spec without its needs.
func (s Spec) checkOwn(stack directory) (errs keyedErrors) {
	errs.add(checkName(s.Name), "name")
	if !expand.IsName(s.prefix()) {
		errs.add(fmt.Errorf("%q cannot start the name of a variable", s.Prefix), "prefix")
	}
	for i, name := range s.Ports {
		err := checkName(name)
		if name == mainPort {
			err = fmt.Errorf("%q stands for the app's first port; choose another name", name)
		}
		errs.add(err, "ports", strconv.Itoa(i))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Homes)) {
		_, err := kindOfHome(s.Homes[name])
		if err == nil {
			_, err = expand.Word(s.Homes[name], expand.AnyName)
		}
		errs.add(checkName(name), "homes", name)
		errs.add(err, "homes", name)
	}
	if s.Paths != "" {
		errs.add(apphttp.CheckPath(s.Paths), "paths")
	} else if len(s.SkipPaths) > 0 {
		errs.add(errors.New("skip needs the endpoint's url"), "paths")
	}
	if s.ReadyTimeout < 0 {
		errs.add(errors.New("the time is negative"), "ready", "timeout")
	}
	if s.StopGrace < 0 {
		errs.add(errors.New("the time is negative"), "stop", "grace")
	}
	_, err := command.ParseSignal(s.StopSignal)
	errs.add(err, "stop", "signal")
	_, err = command.ParseSignal(s.StopForReset)
	errs.add(err, "stop", "reset")
	_, err = guard.ParseLevel(string(s.Guard))
	if s.Guard == guard.Hook {
		err = errors.New("level hook is only for unit tests; use auto, kernel, landlock or env")
	}
	errs.add(err, "guard")
	errs.add(guard.CheckFallback(s.Fallback), "fallback")
	_, err = s.expandDSN(s.outline())
	errs.add(err, "dsn")
	errs.add(s.Ready.Check())
	errs.add(environ.Check(s.Pass, s.Env))
	errs.add(toolchain.Check(s.Toolchains))
	errs.add(policy.CheckRules(s.Allow, s.Ignore))
	errs.add(root.Base(s.Base).Check())
	errs.add(root.Keep(s.Keep).Check())
	errs.add(checkArtifacts(s.Artifacts))
	s.checkLogin(&errs)
	s.checkKind(&errs)
	s.checkSuites(&errs)
	s.checkReset(&errs)
	s.checkDisplay(&errs)
	s.checkWords(&errs, stack)
	return errs
}

// checkWords checks every setting in which variables expand. Where the variables
// depend on the caller or the machine, any name passes for now.
func (s Spec) checkWords(errs *keyedErrors, stack directory) {
	names, err := s.variables(facts{stack: stack})
	errs.add(err)
	maps.Copy(names, environ.Layout("", "", nil))
	for _, name := range slices.AppendSeq(slices.Clone(s.Pass), maps.Keys(s.Env)) {
		names[environ.Key(name)] = ""
	}
	known := func(name string) (string, bool) {
		_, isKnown := names.Lookup(name)
		return "", isKnown || len(s.Toolchains) > 0
	}
	words := func(words []string, lookup expand.Lookup, key ...string) {
		errs.add(checkCommand(words, lookup), key...)
	}
	if len(s.Run) > 0 {
		words(s.Run, known, "run")
	} else if !s.isGroup() {
		errs.add(errors.New("the app has no command; give it run or platform"), "run")
	}
	_, err = expand.Words(s.Ready.HeaderValues(), known)
	errs.add(err, "ready", "headers")
	for i, command := range s.Init {
		words(command, known, "init", strconv.Itoa(i))
	}
	for _, command := range s.Ready.Commands() {
		_, err := expand.Command(command, known)
		errs.add(err, "ready", "command")
	}
	if len(s.Reset) > 0 {
		words(s.Reset, known, "reset")
	}
	if len(s.Build) > 0 {
		words(s.Build, expand.AnyName, "build")
	}
	for i, name := range s.Literal {
		if name != expand.AllUnknown && !expand.IsName(name) {
			errs.add(fmt.Errorf("%q is neither * nor a name without its dollar", name), "literal", strconv.Itoa(i))
		}
	}
	for _, c := range s.copies() {
		_, err := expand.Word(c.source, known)
		if c.source == "" {
			err = errors.New("name the file or folder to copy there")
		}
		errs.add(err, c.key, c.place)
		errs.add(checkPlace(c.place), c.key, c.place)
		first, _, _ := strings.Cut(filepath.ToSlash(c.place), "/")
		if _, isVariable := names.Lookup(strings.Trim(first, "${}")); isVariable && strings.HasPrefix(first, "$") {
			const advice = "a place is relative to the root, where home/ is the scratch home"
			errs.add(fmt.Errorf("%s does not expand here; %s", first, advice), c.key, c.place)
		}
	}
}

func checkCommand(words []string, lookup expand.Lookup) error {
	switch {
	case len(words) == 0 || words[0] == "":
		return errors.New("the command is empty")
	case strings.ContainsRune(strings.Join(words, ""), 0):
		return errors.New("a command cannot hold a zero byte")
	}
	_, err := expand.Command(words, lookup)
	return err
}

// checkPlace accepts a relative path that stays in the root. It does not follow links.
func checkPlace(place string) error {
	first, _, _ := strings.Cut(filepath.ToSlash(filepath.Clean(place)), "/")
	switch {
	case !filepath.IsLocal(place) || first == "~" || strings.ContainsRune(place, 0):
		const advice = "use a relative path without .., and home/ for the scratch home"
		return fmt.Errorf("%q is not a place inside the root; %s", place, advice)
	case strings.EqualFold(first, root.Private):
		return fmt.Errorf("%s is the harness's own folder; choose another place", root.Private)
	}
	return nil
}
