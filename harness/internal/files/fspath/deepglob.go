package fspath

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// AnyDepth is the element of a pattern that stands for any number of elements.
const AnyDepth = "**"

// MatchDeep returns the places to which the elements of a pattern lead from a start. down returns the places directly
// below one that an element matches. At the end of the pattern, AnyDepth matches the place before it, which covers
// all below.
func MatchDeep[P any](from P, pattern []string, down func(from P, element string) []P) (found []P) {
	if len(pattern) == 0 || len(pattern) == 1 && pattern[0] == AnyDepth {
		return []P{from}
	}
	rest := pattern[1:]
	if pattern[0] == AnyDepth {
		found, rest = MatchDeep(from, rest, down), pattern
	}
	for _, next := range down(from, pattern[0]) {
		found = append(found, MatchDeep(next, rest, down)...)
	}
	return found
}

// ExpandDeep returns the existing paths that a pattern matches, which may have AnyDepth. That enters no .git, and
// of several links to one directory only the first, so that loops end.
func ExpandDeep(pattern string) []string {
	top := FixedPart(pattern)
	elements := strings.FieldsFunc(pattern[len(top):], func(c rune) bool { return c == filepath.Separator })
	entered := map[string]string{Resolve(top): top}
	leadsToNewDir := func(link string) bool {
		target := Resolve(link)
		if !IsDir(target) || Within(Resolve(filepath.Dir(link)), target) {
			return false
		}
		entered[target] = cmp.Or(entered[target], link)
		return entered[target] == link
	}
	found := MatchDeep(top, elements, func(dir, element string) (below []string) {
		if element != AnyDepth {
			return Expand(filepath.Join(dir, element))
		}
		entries, _ := os.ReadDir(dir) // what cannot be listed matches nothing
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if entry.Name() != ".git" && (entry.IsDir() || entry.Type() == os.ModeSymlink && leadsToNewDir(path)) {
				below = append(below, path)
			}
		}
		return below
	})
	return slices.DeleteFunc(found, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}
