package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/ports"
)

// settings is one app's spec, with what it means on this machine.
type settings struct {
	// trusted is set for a service or a group that has none of the user's commands.
	trusted  bool
	spec     Spec
	repo     string
	base     string
	keep     root.Keep
	account  *sandbox.Account
	registry *ports.Registry
	homes    homeList
	// stack is an outline of the app's stack.
	stack directory
}

// flatten lists a spec and all that it needs: each app once, and after those it needs.
func flatten(top Spec) (list []Spec) {
	seen := map[string]bool{}
	var visit func(Spec)
	visit = func(spec Spec) {
		seen[spec.Name] = true
		for _, need := range spec.Needs {
			if !seen[need.Name] {
				visit(need.inherit(spec))
			}
		}
		list = append(list, spec)
	}
	if top.Runner == nil {
		top.Runner = command.Supervised
	}
	visit(top)
	return list
}

// inherit fills in what a need takes from the app that needs it.
func (s Spec) inherit(from Spec) Spec {
	s.Repo, s.Base, s.Keep = cmp.Or(s.Repo, from.Repo), cmp.Or(s.Base, from.Base), cmp.Or(s.Keep, from.Keep)
	s.Fallback = cmp.Or(s.Fallback, from.Fallback)
	if s.Runner == nil {
		s.Runner = from.Runner
	}
	if s.Progress == nil {
		s.Progress = from.Progress
	}
	return s
}

// resolveAll reports all that can be refused before anything starts. An error that several apps share is given once.
func resolveAll(ctx context.Context, specs []Spec) ([]settings, error) {
	var all []settings
	var errs errorSet
	stack := outlineDirectory(specs)
	for _, spec := range specs {
		base, baseErr := root.Base(spec.Base).Make()
		keep, keepErr := root.Keep(spec.Keep).OrVariable()
		one := settings{spec: spec, base: base, keep: keep, stack: stack}
		errs.add(configErrors("", baseErr))
		errs.add(configErrors("", keepErr))
		err := one.resolve()
		if err == nil && baseErr == nil {
			err = one.preflight(ctx)
		}
		if err == nil && baseErr == nil {
			one.spec, err = one.spec.withPassword(ctx, one.repo)
		}
		errs.add(err)
		all = append(all, one)
	}
	return all, errors.Join(errs...)
}

func (s *settings) resolve() (err error) {
	if s.repo, err = fspath.WorkDir(s.spec.Repo); err != nil {
		return configErrors(s.spec.Name, fmt.Errorf("the repo's folder: %w", err))
	}
	s.trusted = s.spec.runsOnlySoftware()
	if s.spec, err = s.spec.withSoftware(s.repo); err != nil {
		return configErrors(s.spec.Name, err)
	}
	var accountErr, registryErr, homesErr error
	s.account, accountErr = sandbox.FindAccount(s.spec.User)
	s.registry, registryErr = ports.Find(s.repo)
	s.homes, homesErr = parseHomes(s.spec)
	return errors.Join(configErrors(s.spec.Name, accountErr), configErrors("", registryErr), homesErr)
}

func (s settings) sandboxSpec() sandbox.Spec {
	spec := s.spec
	return sandbox.Spec{
		Name: spec.Name, App: spec.Name, Repo: s.repo, Base: root.Base(spec.Base), Keep: s.keep, Account: s.account,
		Env: spec.Env, Pass: spec.Pass, Toolchains: spec.Toolchains,
		Guard: spec.Guard, Fallback: spec.Fallback, Allow: spec.Allow, Ignore: spec.Ignore, Runner: spec.Runner,
		Trusted: s.trusted,
	}
}
