package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scratchkit/scratchkit/harness/command"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/root"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox"
	"github.com/scratchkit/scratchkit/ports"
)

// settings is one app's spec, with what it means on this machine.
type settings struct {
	spec     Spec
	repo     string
	base     string
	keep     root.Keep
	account  *sandbox.Account
	registry *ports.Registry
	homes    homeList
}

// flatten appends a spec and all that it needs to list: each app once, and after those it needs.
func flatten(list []Spec, spec Spec) []Spec {
	if slices.ContainsFunc(list, func(known Spec) bool { return known.Name == spec.Name }) {
		return list
	}
	if spec.Runner == nil {
		spec.Runner = command.Supervised
	}
	for _, need := range spec.Needs {
		list = flatten(list, need.inherit(spec))
	}
	return append(list, spec)
}

// inherit fills in what a need takes from the app that needs it.
func (s Spec) inherit(from Spec) Spec {
	s.Repo, s.Base, s.Keep = cmp.Or(s.Repo, from.Repo), cmp.Or(s.Base, from.Base), cmp.Or(s.Keep, from.Keep)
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
	for _, spec := range specs {
		base, baseErr := root.Base(spec.Base).Make()
		keep, keepErr := root.Keep(spec.Keep).OrVariable()
		one := settings{spec: spec, base: base, keep: keep}
		errs.add(configErrors("", baseErr))
		errs.add(configErrors("", keepErr))
		err := one.resolve()
		if err == nil && baseErr == nil {
			err = one.preflight(ctx)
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
		Guard: spec.Guard, Allow: spec.Allow, Ignore: spec.Ignore, Runner: spec.Runner,
	}
}
