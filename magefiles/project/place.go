package project

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// A place is the position of a value in the file, with the section that collects its errors.
type place struct {
	p     *Project
	owner *section // the app, suite or test section; the top level's for the rest
	path  []string // below the owner
}

func (at place) down(name string) place {
	at.path = append(slices.Clip(at.path), name)
	return at
}

func (at place) fault(line int, format string, args ...any) *Error {
	return &Error{File: at.p.File, Line: line, Err: &harness.ConfigError{
		App: at.owner.name, Key: at.path, Err: fmt.Errorf(format, args...),
	}}
}

// invalid records a bad value, which stops only what uses its section.
func (at place) invalid(n *yamltree.Node, format string, args ...any) {
	at.owner.faults = append(at.owner.faults, at.fault(n.Line, format, args...))
}

// malformed records a fault in the file's structure, which stops everything.
func (at place) malformed(line int, format string, args ...any) {
	at.p.malformed = true
	at.owner.faults = append(at.owner.faults, at.fault(line, format, args...))
}

func (at place) expect(n *yamltree.Node, kind yamltree.Kind, want string) bool {
	if n.Kind == kind {
		return true
	}
	found := "nothing"
	switch n.Kind {
	case yamltree.Scalar:
		found = strconv.Quote(n.Value)
	case yamltree.List:
		found = "a list"
	case yamltree.Map:
		found = "a map"
	}
	at.malformed(n.Line, "want %s, found %s", want, found)
	return false
}

// untagged refuses a value that starts with !. YAML would drop the first word, and with it a shell's negation.
func (at place) untagged(n *yamltree.Node) bool {
	if n.Tag != "" {
		at.invalid(n, "YAML takes the leading %s for a tag and drops it; quote the whole value", n.Tag)
	}
	return n.Tag == ""
}

// word reads a list item or a map value. There, YAML's ~ and null are what was typed.
func (at place) word(n *yamltree.Node) string {
	at.untagged(n)
	if n.Kind != yamltree.Null && !at.expect(n, yamltree.Scalar, "a string (quote one that holds \": \", [ or {)") {
		return ""
	}
	return n.Value
}

func (at place) words(n *yamltree.Node) []string {
	list := []string{}
	for i, item := range n.Items {
		list = append(list, at.down(strconv.Itoa(i)).word(item))
	}
	return list
}
