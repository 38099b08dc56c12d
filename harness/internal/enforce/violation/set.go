// Package violation collects the guard's violations. Every part of the toolkit that merges them uses [Set], so they all
// agree on when two violations are the same.
//
// Of this repository it may import only guard.
package violation

import (
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// These limits bound memory and the report when a program makes millions of bad calls.
const (
	// Limit is the most violations that a Set lists.
	Limit    = 1000
	maxBytes = 4 << 20
)

// Access identifies what a violation tried, whoever tried it.
type Access struct {
	op                   guard.Op
	target, args, reason string
}

// AccessOf returns what v tried.
func AccessOf(v guard.Violation) Access {
	return Access{op: v.Op, target: v.Target, args: strings.Join(v.Args, "\x00"), reason: v.Reason}
}

// Key identifies a violation: the same access, made from the same place.
type Key struct {
	Access
	app, pkg, test, testCase, file, process string
	line                                    int
}

// KeyOf returns the key of v.
func KeyOf(v guard.Violation) Key {
	return Key{
		Access: AccessOf(v),
		app:    v.App, pkg: v.Package, test: v.Test, testCase: v.Case, file: v.File, process: v.Process, line: v.Line,
	}
}

// Set lists each distinct violation once, in the order of arrival, and counts
// the repeats. The zero value is empty. It is not safe for concurrent use.
type Set struct {
	list    []guard.Violation
	index   map[Key]int
	bytes   int
	omitted int
}

// Add counts v, v.Count times but at least once. It reports whether v is new and was listed.
func (s *Set) Add(v guard.Violation) (listed bool) {
	v.Count = max(v.Count, 1)
	key := KeyOf(v)
	if i, known := s.index[key]; known {
		s.list[i].Count += v.Count
		return false
	}
	if s.Full() {
		s.omitted += v.Count
		return false
	}
	if s.index == nil {
		s.index = map[Key]int{}
	}
	s.index[key] = len(s.list)
	s.list = append(s.list, v)
	s.bytes += len(key.target) + len(key.args)
	return true
}

// Merge adds the contents of another set, as List and Omitted gave them.
func (s *Set) Merge(list []guard.Violation, omitted int) {
	for _, v := range list {
		s.Add(v)
	}
	s.omitted += omitted
}

// Has reports whether v is listed.
func (s *Set) Has(v guard.Violation) bool {
	_, known := s.index[KeyOf(v)]
	return known
}

// Full reports whether a new violation would be counted but not listed.
func (s *Set) Full() bool { return len(s.list) >= Limit || s.bytes >= maxBytes }

// Empty reports whether nothing has been counted.
func (s *Set) Empty() bool { return len(s.list)+s.omitted == 0 }

// List returns a copy of the listed violations.
func (s *Set) List() []guard.Violation { return slices.Clone(s.list) }

// Omitted is the number of blocked calls that are not listed, because the set was full.
func (s *Set) Omitted() int { return s.omitted }
