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

// generalise returns the fixes of one section's violations, with fewer and more general ones where there are many.
// rules is the section's `programs` in the file, or nil.
func generalise(violations []guard.Violation, limit limits, rules *yamltree.Node) []guard.Fix {
	var fixes []guard.Fix
	var outside, ignored guard.Rules
	var programs []guard.Program
	readsCheckout := false
	for _, v := range violations {
		fix := v.Fix
		// Other reads are of a file in the real home, whose folder is private, or of one that must be named.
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
		Allow:  commonFolders(outside, limit.reads),
		Ignore: guard.Rules{Read: siblings(ignored.Read, limit.ignores), Write: siblings(ignored.Write, limit.ignores)},
	})
	for _, program := range anyProgram(programs, limit.programs, rules) {
		fixes = append(fixes, guard.Fix{Program: &program})
	}
	return fixes
}

func inCheckout(entry string) bool { return strings.HasPrefix(entry, ".") }
func isCheckout(entry string) bool { return strings.Trim(entry, "./") == "" && inCheckout(entry) }

// parents lists the folders above an entry that may stand for it, nearest first. They are in the checkout, or outside
// the home, where the guard never lets a folder open a home below it.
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

// commonFolders replaces entries by the folders that hold them, deepest first, until at most limit are left.
func commonFolders(r guard.Rules, limit int) guard.Rules {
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
		if len(whole) <= limit || len(held) == 0 {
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

// siblings shortens a list of ignored paths that is longer than limit: files of one type in one folder share a
// pattern. The top of the home or the checkout gets none, as it would hide too much.
func siblings(entries []string, limit int) []string {
	entries = slices.Compact(slices.Sorted(slices.Values(entries)))
	if len(entries) <= limit {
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

// anyProgram replaces the new rules by one for any program, if there are more than limit or if one is such a rule
// already. A program that the file names keeps its own rule, because its shim uses only the rules of that name.
func anyProgram(programs []guard.Program, limit int, rules *yamltree.Node) []guard.Program {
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
		if isNew(p) && (len(firstWords) > limit || firstWords[guard.AnyProgram]) {
			programs[i] = guard.Program{
				Name: "any", Run: []string{guard.AnyProgram, "<rest>"}, From: p.From,
				AnyChildren: true, AnyDescriptors: p.AnyDescriptors, Pass: []string{"*"},
			}
		}
	}
	return programs
}
