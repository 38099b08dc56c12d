package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/expand"
	"github.com/scratchkit/scratchkit/harness/internal/sandbox/toolchain"
)

// allowProgram returns a rule that permits every use of a program, or what an existing rule lacks.
func (a adviser) allowProgram(v guard.Violation) guard.Fix {
	wanted := *v.Fix.Program
	fix := guard.Fix{Toolchain: v.Fix.Toolchain, Program: &wanted}
	if len(wanted.Run) == 0 {
		wanted.AnyChildren = a.Learn // a learning run does not note what the program went on to start
		return fix
	}
	rule := guard.Program{From: wanted.From, AnyChildren: true, AnyDescriptors: wanted.AnyDescriptors}
	first := a.firstWord(v, wanted.Run[0])
	switch first {
	case guard.FixtureScript:
		rule.Name, rule.SHA256 = "built", guard.AnyDigest
	case guard.AnyProgram:
		rule.Name = "any"
	default:
		rule.Name = filepath.Base(wanted.Run[0])
	}
	if rule.Name == guard.FromTests {
		rule.Name += "-program" // that name is reserved
	}
	rule.Run, rule.Pass = []string{first, "<rest>"}, []string{"*"}
	general := guard.Rule{Program: rule, Path: v.Target, Found: wanted.Run[0]}
	for _, name := range wanted.Pass {
		if !general.Passes(name) && !strings.Contains(name, "*") {
			rule.Pass = append(rule.Pass, name)
		}
	}
	fix.Program = &rule
	// Standard gives a runtime the variables of its toolchain, and Strict only if the toolchain is named.
	if name := toolchain.Providing(wanted.Run[0]); fix.Toolchain == "" && !slices.Contains(a.Toolchains, name) {
		fix.Toolchain = name
	}
	return fix
}

// firstWord names a program so that the next run finds it, also on another machine.
func (a adviser) firstWord(v guard.Violation, seen string) string {
	name := filepath.Base(seen)
	calledAs := name
	if len(v.Args) > 0 {
		calledAs = filepath.Base(v.Args[0])
	}
	dirs := slices.DeleteFunc(slices.Clone(a.policy.Path), func(dir string) bool { return dir == a.policy.Shims })
	leadsToTarget := func(word string) bool {
		found, err := fspath.LookPath(word, strings.Join(dirs, string(filepath.ListSeparator)), a.Repo)
		return err == nil && fspath.Resolve(found) == v.Target
	}
	switch {
	case seen == guard.FixtureScript:
		return seen
	case calledAs != name && calledAs != filepath.Base(v.Target):
		// It runs under another name, which a rule for one program does not permit.
	case leadsToTarget(name) && !strings.ContainsAny(name, `<\~`):
		return expand.Quote(name)
	case filepath.IsAbs(seen) && leadsToTarget(seen) && !fspath.WithinAny(seen, a.policy.Own):
		return a.Spell(seen)
	}
	return guard.AnyProgram
}
