package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

var (
	// tempName matches the default names of mktemp and of Python's tempfile.
	tempName = lazy.Regexp(`^(tmp\.)[A-Za-z0-9]{10}$|^(tmp)[a-z0-9_]{8}(\.\w+)?$`)
	// number matches a UUID, a digest, a process id, or the number that Go puts in a temporary name.
	number    = lazy.Regexp(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,}\b|\d{3,}`)
	longWord  = lazy.Regexp(`[A-Za-z0-9]{6,}`)
	mixedCase = lazy.Regexp(`[a-z0-9][A-Z][A-Z0-9]|[a-z][A-Z][a-z][A-Z0-9]|[A-Z]\d[A-Za-z]|[a-z]\d[A-Z]`)
	wildcards = lazy.Regexp(`\*([-_.]?\*)+`)
)

// globName replaces by * the parts of a file's name that look as if they change from run to run.
func globName(name string) string {
	name = tempName().ReplaceAllString(name, "$1$2*$3")
	name = longWord().ReplaceAllStringFunc(name, func(word string) string {
		if mixedCase().MatchString(word) {
			return "*"
		}
		return word
	})
	return wildcards().ReplaceAllString(number().ReplaceAllString(name, "*"), "*")
}

// globRandom applies globName to the elements of path that do not exist. What exists has a lasting name.
func globRandom(path string) string {
	dir := filepath.Dir(path)
	if dir == path || dir == "." || exists(path) {
		return wildcards().ReplaceAllString(path, "*") // ** is not a valid pattern
	}
	return filepath.Join(globRandom(dir), globName(filepath.Base(path)))
}

// linkItself returns a pattern for a symbolic link, and any other path as it is. A plain entry of a rule stands for
// where the link leads, which may be the real home. One with a wildcard is not followed.
func linkItself(path string) string {
	if _, err := os.Readlink(path); err != nil || strings.HasSuffix(path, "*") {
		return path
	}
	return path + "*"
}

// manyFiles is how many files of one type, left in one folder, share a pattern.
const manyFiles = 4

// AdviseLeft sets the Pattern of the files, with absolute paths, that a run has left in the checkout. No pattern
// matches a file that was there before.
func (in Inputs) AdviseLeft(files []guard.Written) {
	sameType := func(path string) string { return filepath.Join(filepath.Dir(path), "*"+filepath.Ext(path)) }
	left, counts, safe := map[string]bool{}, map[string]int{}, map[string]bool{}
	for _, file := range files {
		left[file.Path] = true
		counts[sameType(file.Path)]++
	}
	isSafe := func(pattern string) bool {
		if _, known := safe[pattern]; !known {
			safe[pattern] = fspath.CheckGlob(pattern) == nil &&
				!slices.ContainsFunc(fspath.Expand(pattern), func(match string) bool { return !left[match] })
		}
		return safe[pattern]
	}
	for i, file := range files {
		patterns := []string{linkItself(file.Path)}
		// A bare * would also cover whatever is added to the folder later.
		if name := globName(filepath.Base(file.Path)); strings.Trim(name, "*") != "" {
			patterns = slices.Insert(patterns, 0, linkItself(filepath.Join(filepath.Dir(file.Path), name)))
		}
		if counts[sameType(file.Path)] >= manyFiles && filepath.Ext(file.Path) != "" {
			patterns = slices.Insert(patterns, 0, sameType(file.Path))
		}
		if at := slices.IndexFunc(patterns, isSafe); at >= 0 {
			files[i].Pattern = in.Spell(patterns[at])
		}
	}
}
