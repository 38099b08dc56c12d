// Package policy turns a spec into the guard's policy, and a violation back into advice in the spec's terms.
//
// It may import guard, environ, expand, toolchain, and the packages in enforce, event and files.
package policy

import (
	"errors"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/environ"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// Inputs is what a policy is made from. Paths are absolute and may hold symlinks.
type Inputs struct {
	Test       bool
	Strictness guard.Strictness
	Learn      bool
	Repo       string
	// Homes are the real homes, and Home is what ~ means. Default: this process's.
	Homes []string
	Home  string
	// HomeParts belong to the real home wherever they lie. Default, if Homes is not set: this process's.
	HomeParts []fspath.HomePart
	// Own are the directories that the harness made, and Given the roots that it was given.
	Own, Given []string
	// Sources are readable, besides the checkout.
	Sources []string
	// Ordinary are readable paths that every run needs, so they are not listed as exceptions.
	Ordinary []string
	// Programs are executables as found on PATH.
	Programs []string
	// Allow and Ignore are as the spec has them. They expand from Vars.
	Allow, Ignore guard.Rules
	Vars          environ.Vars
	Kit           toolchain.Kit
	Toolchains    []string
	// OtherToolchains are those that Standard grants although the spec does not name them.
	OtherToolchains []decision.ToolchainGrant
	// RecordFiles makes the guard report the use of sources and allowed files.
	RecordFiles bool
	// Tracked, if set, reports whether a pattern covers a file that git tracks. No advice lets tests change one.
	Tracked func(pattern string) bool
}

func (in Inputs) withDefaults() Inputs {
	if in.Homes == nil {
		in.Homes, in.Home = fspath.RealHomes(), fspath.Home()
	}
	return in
}

// Build makes the policy, and lists what it grants inside the real home beyond the checkout.
func (in Inputs) Build() (p *decision.Policy, exceptions []string, err error) {
	if in.Homes == nil {
		in.HomeParts = fspath.HomeParts()
	}
	in = in.withDefaults()
	r := &resolver{Inputs: in}
	allow, allowErr := mapRules("allow", in.Allow, r.entry)
	ignored := &resolver{Inputs: in}
	ignore, ignoreErr := mapRules("ignore", in.Ignore, ignored.entry)
	p = &decision.Policy{
		Test: in.Test, Strictness: in.Strictness, Learn: in.Learn, Wider: r.wider(),
		Homes: in.Homes, ListAbove: in.Kit.ListAbove, Probes: in.Kit.Probes, Allow: allow,
		IgnoredSymlinks: ignored.links,
		AddOnly:         r.follow(in.Kit.AddOnly...),
		Own:             r.follow(in.Own...), Sources: r.follow(in.Sources...),
		Ignore: mergeRules(ignore, in.Kit.Ignore), ToolIgnore: slices.Concat(in.Kit.Ignore.Read, in.Kit.Ignore.Write),
		Grant: mergeRules(allow, guard.Rules{
			Read:  r.follow(slices.Concat(in.Kit.Read, in.Programs)...),
			Write: r.follow(slices.Concat(in.Kit.Write, in.Given)...),
		}),
	}
	if !in.Test {
		p.Sources = append(p.Sources, fspath.Checkout(fspath.Resolve(in.Repo), in.Homes))
	}
	// A checkout that is the home itself would make all of the home readable.
	p.Sources = slices.DeleteFunc(p.Sources, func(dir string) bool { return slices.Contains(in.Homes, dir) })
	p.Homes = withParts(in.Homes, in.HomeParts, slices.Concat(p.Own, p.Wider.Checkouts, p.Wider.GitDirs))
	p.Hidden = hiddenFiles(in.Kit.Hidden, p.Sources, slices.Concat(allow.Read, p.Sources, p.Own))
	if in.RecordFiles {
		p.Watch = slices.Concat(p.Sources, allow.Read, allow.Write, allow.List, allow.Create)
		if p.EnforcesStandard() {
			p.Watch = slices.Concat(p.Watch, p.Wider.Checkouts, p.Wider.GitDirs)
		}
	}
	for _, dir := range filepath.SplitList(in.Vars["PATH"]) {
		if filepath.IsAbs(dir) {
			p.Path = append(p.Path, r.follow(dir)...)
		}
	}

	exceptions = listExceptions(p)
	p.Grant.Read = append(p.Grant.Read, r.follow(in.Ordinary...)...)
	if !in.Test || p.EnforcesStandard() {
		p.Grant.Read = append(p.Grant.Read, installsIn(p.Homes[len(in.Homes):], in.Vars["PATH"])...)
	}
	r.follow(in.Repo)
	slices.Sort(r.links)
	p.Symlinks = slices.Compact(r.links)
	return p, exceptions, errors.Join(allowErr, ignoreErr)
}

// withParts returns the homes together with their parts that lie elsewhere. It leaves out a part that lies in one of
// the run's own directories, and a shortcut whose target holds such a directory.
func withParts(homes []string, parts []fspath.HomePart, own []string) []string {
	all := slices.Clone(homes)
	for _, part := range parts {
		holdsOwn := part.Shortcut && fspath.AboveAny(part.Path, own)
		if !holdsOwn && !fspath.WithinAny(part.Path, all) && !fspath.WithinAny(part.Path, own) {
			all = append(all, part.Path)
		}
	}
	return all
}

// installsIn returns the installations that lie in a part of the home, but that PATH names by a path outside the home.
// They stay readable, as they would be without the symlink that makes them part of the home.
func installsIn(parts []string, path string) (installs []string) {
	for _, dir := range filepath.SplitList(path) {
		if dir = filepath.Clean(dir); filepath.Base(dir) == "bin" {
			dir = filepath.Dir(dir)
		}
		if slices.ContainsFunc(parts, func(part string) bool { return fspath.Below(dir, part) }) {
			installs = append(installs, dir)
		}
	}
	return installs
}

// wider returns what Standard permits beyond Strict.
func (r *resolver) wider() (w decision.Wider) {
	// A checkout that is the home itself would open all of the home.
	if checkout := fspath.Checkout(fspath.Resolve(r.Repo), r.Homes); !slices.Contains(r.Homes, checkout) {
		w.Checkouts, w.GitDirs = []string{checkout}, fspath.GitDirs(checkout)
	}
	for _, t := range r.OtherToolchains {
		t.Read, t.Write = r.follow(t.Read...), r.follow(t.Write...)
		w.Toolchains = append(w.Toolchains, t)
	}
	return w
}

// hiddenFiles returns the files that toolchains want hidden, except those that are readable on purpose.
func hiddenFiles(wanted, sources, readable []string) []string {
	hidden := slices.DeleteFunc(slices.Clone(wanted), func(file string) bool {
		return fspath.WithinAny(file, sources) || fspath.AboveAny(file, readable)
	})
	for _, file := range hidden {
		if filepath.Base(file) == ".git" {
			// Where git finds no .git, it looks for the HEAD of a bare repository.
			hidden = append(hidden, filepath.Join(filepath.Dir(file), "HEAD"))
		}
	}
	return hidden
}

// listExceptions lists the grants inside the real home, without those that a wider grant covers.
func listExceptions(p *decision.Policy) (list []string) {
	add := func(op guard.Op, paths, ordinary, wider []string) {
		for _, path := range paths {
			covered := slices.ContainsFunc(wider, func(dir string) bool {
				return fspath.Below(path, dir) && fspath.WithinAny(dir, p.Homes)
			})
			entry := string(op) + " " + path
			exception := fspath.WithinAny(path, p.Homes) && !fspath.WithinAny(path, ordinary) &&
				!fspath.WithinAny(path, p.Wider.Checkouts)
			if exception && !covered && !slices.Contains(list, entry) {
				list = append(list, entry)
			}
		}
	}
	add(guard.Read, p.Grant.Read, slices.Concat(p.Own, p.Sources), slices.Concat(p.Grant.Read, p.Grant.Write))
	add(guard.Write, p.Grant.Write, p.Own, p.Grant.Write)
	add("list", p.Grant.List, p.Sources, nil)
	add("create", p.Grant.Create, p.Own, p.Grant.Write)
	add(guard.Connect, p.Grant.Connect, p.Own, p.Grant.Connect)
	return list
}

// MapStrings returns a deep copy of value in which change has replaced every string, map keys included.
// It finds the strings by reflection, so that a new field of a policy needs no code here.
// Unexported fields are copied unchanged.
func MapStrings[T any](value T, change func(string) string) T {
	mapStrings(reflect.ValueOf(&value).Elem(), change)
	return value
}

// mapStrings changes v in place. It copies whatever v points to before it changes that.
func mapStrings(v reflect.Value, change func(string) string) {
	changedCopy := func(original reflect.Value) reflect.Value {
		c := reflect.New(original.Type()).Elem()
		c.Set(original)
		mapStrings(c, change)
		return c
	}
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero() && kind != reflect.String && kind != reflect.Struct:
	case kind == reflect.String:
		v.SetString(change(v.String()))
	case kind == reflect.Pointer:
		v.Set(changedCopy(v.Elem()).Addr())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			mapStrings(v.Field(i), change)
		}
	case kind == reflect.Slice:
		list := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(list, v)
		for i := range list.Len() {
			mapStrings(list.Index(i), change)
		}
		v.Set(list)
	case kind == reflect.Map:
		entries := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			entries.SetMapIndex(changedCopy(key), changedCopy(value))
		}
		v.Set(entries)
	}
}
