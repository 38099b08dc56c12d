package fspath

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A pattern is a clean, absolute path in which * stands for any part of one element. No other character is special.
// Like a plain path in a rule, it also covers what lies below the paths that it matches.

// IsGlob reports whether a pattern has a wildcard.
func IsGlob(pattern string) bool { return strings.IndexByte(pattern, '*') >= 0 }

// CheckGlob reports what is wrong with a pattern.
func CheckGlob(pattern string) error {
	if strings.Contains(pattern, "**") {
		return errors.New("** is not supported; * matches within one element, and a folder covers all below it")
	}
	return nil
}

// MatchedPart returns path, or the directory above it, that the pattern matches.
func MatchedPart(path, pattern string) (part string, ok bool) {
	if !IsGlob(pattern) {
		return pattern, Within(path, pattern)
	}
	have, want := strings.Split(path, separator), strings.Split(pattern, separator)
	if len(have) < len(want) || !slices.EqualFunc(have[:len(want)], want, MatchElement) {
		return "", false
	}
	return strings.Join(have[:len(want)], separator), true
}

// CoveredByAny is like WithinAny, for patterns.
func CoveredByAny(path string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		_, ok := MatchedPart(path, pattern)
		return ok
	})
}

// MatchedByAny reports whether a pattern matches path itself, and not a directory above it.
func MatchedByAny(path string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		part, ok := MatchedPart(path, pattern)
		return ok && len(part) == len(path)
	})
}

// LeadsToAny is like AboveAny, for patterns: it reports whether a pattern can match dir or something below it.
func LeadsToAny(dir string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if !IsGlob(pattern) {
			return Within(pattern, dir)
		}
		have, want := strings.Split(strings.TrimSuffix(dir, separator), separator), strings.Split(pattern, separator)
		return len(have) <= len(want) && slices.EqualFunc(have, want[:len(have)], MatchElement)
	})
}

// FixedPart returns a pattern without its elements from the first wildcard on.
func FixedPart(pattern string) string {
	for IsGlob(pattern) {
		pattern = filepath.Dir(pattern)
	}
	return pattern
}

// Expand returns the existing paths that a pattern matches. It returns a plain path as it is.
func Expand(pattern string) (paths []string) {
	if !IsGlob(pattern) {
		return []string{pattern}
	}
	for _, dir := range Expand(filepath.Dir(pattern)) {
		entries, _ := os.ReadDir(dir) // what cannot be listed matches nothing
		for _, entry := range entries {
			if MatchElement(entry.Name(), filepath.Base(pattern)) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// MatchElement reports whether one element of a pattern matches a name.
func MatchElement(name, pattern string) bool {
	name, pattern = Key(name), Key(pattern)
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return name == pattern
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	for i := 1; ok && i < len(parts)-1; i++ {
		_, rest, ok = strings.Cut(rest, parts[i])
	}
	return ok && name != "" && strings.HasSuffix(rest, parts[len(parts)-1])
}

// AnyDepth is the element of a pattern that stands for any number of elements.
const AnyDepth = "**"

// MatchDeep walks a tree along the elements of a pattern, and returns the nodes that the whole pattern matches. down
// returns the children of a node that one element matches. At the end of the pattern, AnyDepth matches the node before
// it, which stands for everything below that node.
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

// ExpandDeep returns the existing paths that a pattern matches. The pattern may contain AnyDepth, which never enters
// .git. Of several symlinks to one directory AnyDepth enters only the first, so that it cannot loop.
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
