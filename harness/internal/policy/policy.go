// Package policy turns a spec into the guard's policy, and a violation back
// into advice in the spec's terms.
package policy

import (
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/environ"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/toolchain"
)

// Inputs is what a policy is made from. Paths are absolute and may hold links.
type Inputs struct {
	Test bool
	Repo string
	// Homes are the real homes, and Home is what ~ means. Default: this process's.
	Homes []string
	Home  string
	// Own are the folders that the harness made, and Given the roots that it was given.
	Own, Given []string
	// Sources are readable, besides the checkout.
	Sources []string
	// Ordinary is readable too, and no exception: every run needs it.
	Ordinary []string
	// Programs are executables as found on PATH.
	Programs []string
	// Allow and Ignore are as the spec has them. They expand from Vars.
	Allow, Ignore guard.Rules
	Vars          environ.Vars
	Kit           toolchain.Kit
	Toolchains    []string
}

func (in Inputs) withDefaults() Inputs {
	if in.Homes == nil {
		in.Homes, in.Home = fspath.RealHomes(), fspath.Home()
	}
	return in
}

// Build makes the policy, and lists what it grants inside the real home beyond the checkout.
func (in Inputs) Build() (p *guard.Policy, exceptions []string, err error) {
	in = in.withDefaults()
	b := &builder{Inputs: in}
	allow, ignore := b.rules("allow", in.Allow), b.rules("ignore", in.Ignore)
	p = &guard.Policy{Test: in.Test, Homes: in.Homes, ListAbove: in.Kit.ListAbove, Grant: allow, Ignore: ignore}

	p.Own = b.follow(in.Own)
	if p.Sources = b.follow(in.Sources); !in.Test {
		p.Sources = append(p.Sources, fspath.Checkout(fspath.Resolve(in.Repo), in.Homes))
	}
	// A checkout that is the home itself would open all of it.
	p.Sources = slices.DeleteFunc(p.Sources, func(dir string) bool { return slices.Contains(in.Homes, dir) })
	p.Grant.Read = slices.Concat(p.Grant.Read, b.follow(in.Kit.Read), b.follow(in.Programs))
	p.Grant.Write = slices.Concat(p.Grant.Write, b.follow(in.Kit.Write), b.follow(in.Given))
	p.Ignore = merge(p.Ignore, in.Kit.Ignore)
	p.Hidden = slices.DeleteFunc(slices.Clone(in.Kit.Hidden), func(file string) bool {
		// What the user has made readable on purpose is not hidden.
		return fspath.WithinAny(file, p.Sources) || fspath.AboveAny(file, slices.Concat(allow.Read, p.Sources, p.Own))
	})

	for _, file := range p.Hidden {
		if filepath.Base(file) == ".git" {
			p.Hidden = append(p.Hidden, filepath.Join(filepath.Dir(file), "HEAD")) // git's look for a bare repository
		}
	}

	for _, dir := range filepath.SplitList(in.Vars["PATH"]) {
		if filepath.IsAbs(dir) {
			p.Path = append(p.Path, b.follow([]string{dir})...)
		}
	}
	exceptions = in.exceptions(p)
	p.Grant.Read = append(p.Grant.Read, b.follow(in.Ordinary)...)
	b.follow([]string{in.Repo})
	slices.Sort(b.ways)
	p.Ways = slices.Compact(b.ways)
	return p, exceptions, b.err
}

func (in Inputs) exceptions(p *guard.Policy) []string {
	var list []string
	for _, grant := range []struct {
		op    guard.Op
		paths []string
	}{{guard.Read, p.Grant.Read}, {guard.Write, p.Grant.Write}, {guard.Connect, p.Grant.Connect}} {
		for _, path := range grant.paths {
			ordinary := fspath.WithinAny(path, p.Own) || grant.op == guard.Read && fspath.WithinAny(path, p.Sources)
			below := func(dir string) bool { return fspath.Below(path, dir) && fspath.WithinAny(dir, in.Homes) }
			covered := slices.ContainsFunc(grant.paths, below) || grant.op == guard.Read && slices.ContainsFunc(p.Grant.Write, below)
			if entry := string(grant.op) + " " + path; fspath.WithinAny(path, in.Homes) && !ordinary && !covered && !slices.Contains(list, entry) {
				list = append(list, entry)
			}
		}
	}
	return list
}

func merge(a, b guard.Rules) guard.Rules {
	return guard.Rules{
		Read: slices.Concat(a.Read, b.Read), Write: slices.Concat(a.Write, b.Write),
		Connect: slices.Concat(a.Connect, b.Connect), Bind: slices.Concat(a.Bind, b.Bind),
		Signal: slices.Concat(a.Signal, b.Signal), Call: slices.Concat(a.Call, b.Call),
	}
}
