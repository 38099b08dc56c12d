package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// AdviseLeft sets the Pattern of the files, with absolute paths, that a run has left in the checkout. No pattern
// matches a file that was there before, or one that git tracks. Only a random part of a name becomes a wildcard: a
// pattern such as *.json would also open the files that are added later.
func (in Inputs) AdviseLeft(files []guard.Written) {
	left, safe := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		left[file.Path] = true
	}
	isSafe := func(pattern string) bool {
		if _, known := safe[pattern]; !known {
			safe[pattern] = fspath.CheckGlob(pattern) == nil && !in.tracked(pattern) &&
				!slices.ContainsFunc(fspath.Expand(pattern), func(match string) bool { return !left[match] })
		}
		return safe[pattern]
	}
	for i, file := range files {
		patterns := []string{linkItself(file.Path)}
		if name := globName(filepath.Base(file.Path)); strings.Trim(name, "*") != "" && !strings.HasPrefix(name, "*.") {
			patterns = slices.Insert(patterns, 0, linkItself(filepath.Join(filepath.Dir(file.Path), name)))
		}
		if at := slices.IndexFunc(patterns, isSafe); at >= 0 {
			files[i].Pattern = in.Spell(patterns[at])
		}
	}
}

// AdviseLeftEarlier is Advise for a change to left, a file or folder that an earlier run left in the checkout.
// An entry of `ignore` would keep the tests from ever writing it again.
func (in Inputs) AdviseLeftEarlier(v guard.Violation, left string) guard.Violation {
	files := []guard.Written{{Path: left}}
	in.AdviseLeft(files)
	v.Fix = guard.Fix{}
	if pattern := files[0].Pattern; pattern != "" {
		v.Fix.Allow.Write = []string{pattern}
	}
	v.Advice = "An earlier run left " + in.Spell(left) + ". Remove it and have the test clean up"
	return v
}

func (in Inputs) tracked(pattern string) bool { return in.Tracked != nil && in.Tracked(pattern) }
