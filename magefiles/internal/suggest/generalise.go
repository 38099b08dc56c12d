package suggest

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/internal/yamltree"
)

// A section gets this many new entries of each kind before more general ones replace them.
const (
	maxReads    = 8
	maxPrograms = 12
	maxIgnores  = 40
)

// generalise returns the fixes of one section's violations, with fewer and more general ones where there are many.
// rules is the section's `programs` in the file, or nil.
func generalise(violations []guard.Violation, rules *yamltree.Node) []guard.Fix {
	var fixes []guard.Fix
	var outside, ignored guard.Rules
	var programs []guard.Program
	readsCheckout := false
	for _, v := range violations {
		fix := v.Fix
		// Other reads stay exact: the file is in a private directory of the real home, or a rule must name it.
		if v.Reason == guard.ReasonOutside {
			outside.Read = append(outside.Read, fix.Allow.Read...)
			outside.List = append(outside.List, fix.Allow.List...)
			fix.Allow.Read, fix.Allow.List = nil, nil
		}
		ignored.Read = append(ignored.Read, fix.Ignore.Read...)
		ignored.Write = append(ignored.Write, fix.Ignore.Write...)
		if fix.Program != nil {
			programs = append(programs, *fix.Program)
		}
		readsCheckout = readsCheckout || slices.ContainsFunc(fix.Allow.Create, isCheckout)
		fix.Ignore.Read, fix.Ignore.Write, fix.Program = nil, nil, nil
		fixes = append(fixes, fix)
	}
	if readsCheckout {
		outside.Read = slices.DeleteFunc(outside.Read, inCheckout)
		outside.List = slices.DeleteFunc(outside.List, inCheckout)
	}
	fixes = append(fixes, guard.Fix{
		Allow:  commonDirectories(outside),
		Ignore: guard.Rules{Read: siblings(ignored.Read), Write: siblings(ignored.Write)},
	})
	for _, program := range anyProgram(programs, rules) {
		fixes = append(fixes, guard.Fix{Program: &program})
	}
	return fixes
}

func inCheckout(entry string) bool { return strings.HasPrefix(entry, ".") }
func isCheckout(entry string) bool { return strings.Trim(entry, "./") == "" && inCheckout(entry) }

// parents lists the directories above an entry that may replace it, nearest first. They are in the checkout or outside
// the home. A rule for a directory outside the home never opens a home below that directory.
func parents(entry string) (dirs []string) {
	if !inCheckout(entry) && !strings.HasPrefix(entry, "/") {
		return nil
	}
	for !isCheckout(entry) && strings.LastIndexByte(entry, '/') > 0 {
		entry = entry[:strings.LastIndexByte(entry, '/')]
		dirs = append(dirs, entry)
	}
	return dirs
}

// commonDirectories replaces entries by the directories that hold them, deepest first, until at most maxReads are left.
func commonDirectories(r guard.Rules) guard.Rules {
	whole := map[string]bool{} // false for an entry that is only listed
	for _, entry := range slices.Concat(r.List, r.Read) {
		whole[entry] = false
	}
	for _, entry := range r.Read {
		whole[entry] = true
	}
	for {
		maps.DeleteFunc(whole, func(entry string, _ bool) bool {
			return slices.ContainsFunc(parents(entry), func(dir string) bool { return whole[dir] })
		})
		held := map[string]int{}
		for entry := range whole {
			for _, dir := range append(parents(entry), entry) {
				held[dir]++
			}
		}
		maps.DeleteFunc(held, func(_ string, count int) bool { return count < 2 })
		if len(whole) <= maxReads || len(held) == 0 {
			break
		}
		whole[slices.MaxFunc(slices.Sorted(maps.Keys(held)), func(a, b string) int {
			return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), held[a]-held[b])
		})] = true
	}
	r = guard.Rules{}
	for _, entry := range slices.Sorted(maps.Keys(whole)) {
		if whole[entry] {
			r.Read = append(r.Read, entry)
		} else {
			r.List = append(r.List, entry)
		}
	}
	return r
}

// siblings shortens a list of more than maxIgnores paths: the files of one type in one directory share a pattern.
// The top of the home or of the checkout gets no pattern, which would hide too much.
func siblings(entries []string) []string {
	entries = slices.Compact(slices.Sorted(slices.Values(entries)))
	if len(entries) <= maxIgnores {
		return entries
	}
	pattern := func(entry string) string {
		dir, name := path.Split(entry)
		// In an absolute path, a bare * could match a home.
		if strings.Trim(dir, "~./") == "" || path.Ext(name) == "" && path.IsAbs(dir) {
			return entry
		}
		return dir + "*" + path.Ext(name)
	}
	counts := map[string]int{}
	for _, entry := range entries {
		counts[pattern(entry)]++
	}
	for i, entry := range entries {
		if counts[pattern(entry)] > 2 {
			entries[i] = pattern(entry)
		}
	}
	return entries
}

// anyProgram replaces the new rules by one rule for any program, if there are more than maxPrograms or if one of them
// is such a rule already. A program that the file names keeps its own rule, because its shim uses only the rules of
// that name.
func anyProgram(programs []guard.Program, rules *yamltree.Node) []guard.Program {
	var listed []string
	for _, rule := range new(node).copy(rules).children {
		if words := command(rule); len(words) > 0 && words[0] != guard.FixtureScript {
			listed = append(listed, path.Base(words[0]))
		}
	}
	isNew := func(p guard.Program) bool { return len(p.Run) > 0 && !slices.Contains(listed, path.Base(p.Run[0])) }
	firstWords := map[string]bool{}
	for _, p := range programs {
		if isNew(p) {
			firstWords[p.Run[0]] = true
		}
	}
	for i, p := range programs {
		if isNew(p) && (len(firstWords) > maxPrograms || firstWords[guard.AnyProgram]) {
			programs[i] = guard.Program{
				Name: "any", Run: []string{guard.AnyProgram, "<rest>"}, From: p.From,
				AnyChildren: true, AnyDescriptors: p.AnyDescriptors, Pass: []string{"*"},
			}
		}
	}
	return programs
}
