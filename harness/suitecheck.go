package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/expand"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/keyerr"
	"github.com/scratchkit/scratchkit/harness/internal/policy"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// label names a suite as `scratch run` takes it.
func (u Suite) label(app string) string { return strings.TrimSuffix(app+":"+u.Name, ":") }

// locate gives each error, whose key is that of a setting of the suite, the key below the app.
func (u Suite) locate(err error) error {
	var errs []error
	keyerr.Each(err, func(key []string, err error) {
		switch {
		case u.isPlain:
			key = []string{"suite"}
		case u.Name == "":
			key = append([]string{"suite"}, key...)
		default:
			key = append([]string{"suites", u.Name}, key...)
		}
		errs = append(errs, keyerr.At(err, key...))
	})
	return errors.Join(errs...)
}

func (s Spec) allSuites() []Suite {
	if len(s.Suite) == 0 {
		return s.Suites
	}
	return append([]Suite{{Run: s.Suite, isPlain: true}}, s.Suites...)
}

// checkSuites finds the errors in the suites that do not depend on the machine or the caller.
func (s Spec) checkSuites(errs *keyedErrors) {
	seen := map[string]bool{}
	for _, u := range s.allSuites() {
		own := u.check()
		if seen[u.Name] {
			own.add(errors.New("the app has this suite twice; give each a name of its own"))
		}
		seen[u.Name] = true
		errs.add(u.locate(errors.Join(own...)))
	}
}

func (u Suite) check() (errs keyedErrors) {
	if u.Name != "" {
		errs.add(checkName(u.Name))
	}
	if u.Name != "" || len(u.Run) > 0 {
		errs.add(checkCommand(u.Run, expand.AnyName), "run")
	}
	if u.Timeout < 0 {
		errs.add(errors.New("the time is negative"), "timeout")
	}
	errs.add(environ.Check(u.Pass, u.Env))
	errs.add(toolchain.Check(u.Toolchains))
	errs.add(policy.CheckRules(u.Allow, u.Ignore))
	needGuard := map[string]any{"pass": u.Pass, "toolchains": u.Toolchains, "allow": u.Allow, "ignore": u.Ignore}
	for _, key := range slices.Sorted(maps.Keys(needGuard)) {
		if u.Unguarded && !reflect.ValueOf(needGuard[key]).IsZero() {
			const why = "this suite runs unguarded, with all your variables; remove this key, or isolate: false"
			errs.add(errors.New(why), key)
		}
	}
	return errs
}

// pickSuites checks the spec, and returns the suites to run. It finds a bad one before the app is booted for nothing.
func (s Spec) pickSuites(ctx context.Context, o SuiteOptions) ([]Suite, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	suites, err := s.suitesFor(o)
	if err != nil {
		return nil, configErrors(s.Name, err)
	}
	return suites, s.preflightSuites(ctx, suites, outlineDirectory(flatten(s)))
}

func (s Spec) suitesFor(o SuiteOptions) ([]Suite, error) {
	suites := s.allSuites()
	var labels []string
	for _, u := range suites {
		labels = append(labels, u.label(s.Name))
	}
	switch i := slices.IndexFunc(suites, func(u Suite) bool { return u.Name == o.Name }); {
	case i >= 0:
		suites = suites[i : i+1]
	case o.Name != "":
		known := cmp.Or(strings.Join(labels, ", "), "none")
		return nil, keyerr.At(fmt.Errorf("there is no suite %q; the app has %s", o.Name, known), "suites")
	case len(suites) == 0:
		suites = []Suite{{isPlain: true}}
	case len(suites) > 1 && len(o.Args) > 0:
		err := fmt.Errorf("the words after -- are for one suite; run one of %s", strings.Join(labels, ", "))
		return nil, keyerr.At(err, "suites")
	}
	if len(suites[0].Run)+len(o.Args) == 0 {
		return nil, keyerr.At(errors.New("the app has no suite; give it one, or put a command after --"), "suite")
	}
	return suites, nil
}

// preflightSuites expands the settings of suites as their run will.
func (s Spec) preflightSuites(ctx context.Context, suites []Suite, stack directory) error {
	var errs []error
	for _, u := range suites {
		vars := s.suiteVariables(facts{stack: stack})
		var err error
		if u.Unguarded {
			_, _, err = u.expandAsCaller("", stack, s.withEnvNames(vars))
		} else {
			err = s.preflightIsolated(ctx, u, vars)
		}
		errs = append(errs, u.locate(err))
	}
	err := configErrors(s.Name, errors.Join(errs...))
	if slices.ContainsFunc(suites, func(u Suite) bool { return !u.Unguarded }) {
		err = errors.Join(err, s.preflightLevel(ctx, false))
	}
	return err
}

func (s Spec) preflightIsolated(ctx context.Context, u Suite, given environ.Vars) error {
	check := func(kit toolchain.Kit) error {
		vars := environ.Layout(unknownPath, unknownPath, nil)
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(given)), maps.Keys(s.Env)) {
			vars[environ.Key(name)] = unknownPath
		}
		envErr := vars.Finish(kit, u.Pass, u.Env)
		_, runErr := expand.Command(u.Run, vars.Lookup)
		if unknown, ok := errors.AsType[*expand.UnknownError](runErr); ok {
			unknown.Advice = "a suite gets " + strings.Join(slices.Sorted(maps.Keys(given)), ", ") +
				" and its app's env. For another, " + unknown.Advice
		}
		return errors.Join(envErr, keyerr.At(runErr, "run"), policy.CheckVariables(u.Allow, u.Ignore, vars.Lookup))
	}
	err := check(toolchain.Kit{})
	if !errors.As(err, new(*expand.UnknownError)) || len(u.Toolchains) == 0 {
		return err
	}
	// Only the toolchains themselves know which variables they set. The run reports a failure to ask them.
	probe := settings{spec: s}
	probe.spec.Toolchains = u.Toolchains
	if probe.repo, err = fspath.WorkDir(s.Repo); err == nil {
		if kit, err := probe.findKit(ctx); err == nil {
			return check(kit)
		}
	}
	return nil
}

// checkDescribedBy fails if the running stack lacks the display or an app of the spec. The suite's variables would
// then be missing, or lead to the developer's own.
func (a *App) checkDescribedBy(spec Spec) error {
	if spec.Display && a.describe().Display == nil {
		err := errors.New("the stack that is up has no display; stop it and start it again")
		return &ConfigError{App: spec.Name, Key: []string{"display"}, Err: err}
	}
	for _, one := range flatten(spec) {
		if one.Name != a.Name() && a.Need(one.Name) == nil {
			err := fmt.Errorf("the stack that is up has no app %q; stop it and start it again", one.Name)
			return &ConfigError{App: spec.Name, Key: []string{"needs"}, Err: err}
		}
	}
	return nil
}
