package overlay

import (
	"regexp"
	"slices"
	"strings"
)

// Changes reports whether a pattern of go's import paths, such as std or net/..., matches a package that has hooks.
func Changes(goos, pattern string) bool {
	if pattern == "all" || pattern == "std" {
		return true
	}
	// x/... also matches x.
	stem, below := strings.CutSuffix(pattern, "/...")
	expression := strings.ReplaceAll(regexp.QuoteMeta(stem), `\.\.\.`, ".*")
	if below {
		expression += "(/.*)?"
	}
	paths, err := regexp.Compile("^" + expression + "$") // go matches nothing with a pattern that is not UTF-8
	return err == nil && slices.ContainsFunc(systems[goos].packages(), paths.MatchString)
}
