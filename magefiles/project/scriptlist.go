package project

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/ports/yamltree"
)

// checkScriptList looks at a list such as [./a.sh, ./b.sh], which is one command and may be meant as two. A script may
// take a script as its argument, so it is an error only if the first cannot see its arguments, and only for a suite,
// which would pass without the tests of the second.
func (at place) checkScriptList(n *yamltree.Node, list []string, isSuite bool) {
	isNoProgram := func(word string) bool { return !strings.ContainsAny(word, `/\`) || !isProgram(at.p.Dir, word) }
	if n.Kind != yamltree.List || len(list) < 2 || slices.ContainsFunc(list, isNoProgram) {
		return
	}
	script := readScript(at.p.Dir, list[0])
	remedy := fmt.Sprintf("to run each, use sh -ec '%s'", strings.Join(list, "; "))
	switch {
	case script == "":
	case isSuite && ignoresArguments(script):
		at.invalid(n, "%s would never run: a list holds the words of one command, and %s reads no argument; %s",
			list[1], list[0], remedy)
	default:
		at.p.notices = append(at.p.notices, at.fault(n.Line,
			"this list is one command, which passes %s to %s; if that is meant, write it as a string; %s",
			list[1], list[0], remedy))
	}
}

// readScript returns "" for a file that is not a script of a usual size.
func readScript(dir, name string) string {
	const limit = 1 << 20
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil || len(text) == limit || !strings.HasPrefix(string(text), "#!") {
		return ""
	}
	return string(text)
}

// ignoresArguments reports whether a script is for a shell, and has nothing by which that could read an argument.
func ignoresArguments(script string) bool {
	first, rest, _ := strings.Cut(script, "\n")
	isShell := func(word string) bool { return slices.Contains([]string{"sh", "bash", "dash"}, filepath.Base(word)) }
	startsUse := func(afterDollar string) bool {
		return strings.IndexAny(strings.TrimPrefix(afterDollar, "{"), "123456789@*#!") == 0
	}
	canUse := func(word string) bool {
		return slices.Contains([]string{".", "source", "eval", "getopts", "shift", "for", "select"}, word)
	}
	// Quotes separate too, because quoted text may run, as that of a trap does.
	words := strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|(){}<>`'\"\\", r) })
	return slices.ContainsFunc(strings.Fields(first), isShell) && !slices.ContainsFunc(words, canUse) &&
		!slices.ContainsFunc(strings.Split(rest, "$")[1:], startsUse) && !strings.Contains(rest, "BASH_ARG")
}

// Notices returns the settings that are valid, but may not mean what their writer meant.
func (p *Project) Notices() []error { return slices.Clone(p.notices) }
