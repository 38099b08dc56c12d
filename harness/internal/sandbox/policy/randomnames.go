package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/internal/lazy"
)

var (
	// tempName matches the default names of mktemp and of Python's tempfile.
	tempName = lazy.Regexp(`^(tmp\.)[A-Za-z0-9]{10}$|^(tmp)[a-z0-9_]{8}(\.\w+)?$`)
	// identifier matches a UUID or a digest, and number a process id or the number that Go puts in a temporary name.
	identifier = lazy.Regexp(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,}\b`)
	number     = lazy.Regexp(`\d{3,}`)
	longWord   = lazy.Regexp(`[A-Za-z0-9]{6,}`)
	mixedCase  = lazy.Regexp(`[a-z0-9][A-Z][A-Z0-9]|[a-z][A-Z][a-z][A-Z0-9]|[A-Z]\d[A-Za-z]|[a-z]\d[A-Z]`)
	wildcards  = lazy.Regexp(`\*([-_.]?\*)+`)
)

// globName replaces each part of a file name that looks random with *.
func globName(name string) string {
	name = tempName().ReplaceAllString(name, "$1$2*$3")
	name = longWord().ReplaceAllStringFunc(name, func(word string) string {
		if mixedCase().MatchString(word) {
			return "*"
		}
		return word
	})
	name = identifier().ReplaceAllString(name, "*")
	return wildcards().ReplaceAllString(number().ReplaceAllString(name, "*"), "*")
}

// globRandom applies globName to the elements of path that do not exist. An element that exists is assumed to keep its
// name.
func globRandom(path string) string {
	dir := filepath.Dir(path)
	if dir == path || dir == "." || exists(path) {
		return wildcards().ReplaceAllString(path, "*") // ** is not a valid pattern
	}
	return filepath.Join(globRandom(dir), globName(filepath.Base(path)))
}

var (
	longRun = lazy.Regexp(`\w{6,}`)
	// randomEnd matches what Python's tempfile, mktemp after an underscore, and mkstemp add to a prefix.
	randomEnd  = lazy.Regexp(`^\w*?(?:([a-z0-9_]{8})|_([A-Za-z0-9]{6,10})|([A-Za-z0-9]{6}))$`)
	plainWord  = lazy.Regexp(`^[A-Z]?[a-z_]+$`)
	consonants = lazy.Regexp(`(?i)[^aeiouy_]{5}`)
)

// globTemporary is globRandom for a path that a call wanted to create anew, as mkstemp and mkdtemp do. Their random
// letters often look like any others, so the place in the name counts for more than the spelling.
func globTemporary(path string) string {
	name := globTemporaryName(filepath.Base(path))
	pattern := filepath.Join(globRandom(filepath.Dir(path)), name)
	// The pattern may match the files that an unguarded run of the same call has left, but no other file.
	isOther := func(match string) bool {
		return len(match) != len(path) || globTemporaryName(filepath.Base(match)) != name
	}
	if !fspath.IsGlob(name) || exists(path) || slices.ContainsFunc(fspath.Expand(pattern), isOther) {
		return globRandom(path)
	}
	return pattern
}

func globTemporaryName(name string) string {
	name = identifier().ReplaceAllString(name, "*")
	for _, at := range slices.Backward(longRun().FindAllStringIndex(name, -1)) {
		hasPrefix := strings.Trim(name[:at[0]], ".-*") != ""
		if start := randomStart(name[at[0]:at[1]], hasPrefix); start >= 0 {
			name = name[:at[0]+start] + "*" + name[at[1]:]
		}
	}
	return globName(name)
}

// randomStart returns where the random end of a run of letters, digits and underscores starts, or -1 if it has none.
// hasPrefix says that the name has more before the run, so that all of the run may be random.
func randomStart(run string, hasPrefix bool) int {
	const longest, pythonLength, shortestPrefix = 10, 8, 3
	isWord := func(text string) bool { return plainWord().MatchString(text) && !consonants().MatchString(text) }
	if hasPrefix && len(run) <= longest {
		// Python uses no capitals, so too many of its names look like words.
		if isWord(run) && len(run) != pythonLength {
			return -1
		}
		return 0
	}
	parts := randomEnd().FindStringSubmatch(run)
	if parts == nil {
		return -1
	}
	end := strings.Join(parts[1:], "")
	start := len(run) - len(end)
	if earlier := strings.IndexByte(globName(run), '*'); earlier >= 0 && (hasPrefix || earlier >= shortestPrefix) {
		start = min(start, earlier)
	}
	if isWord(end) || !hasPrefix && start < shortestPrefix {
		return -1
	}
	return start
}

// symlinkPattern returns a pattern for a symlink, and any other path as it is. A plain entry of a rule stands for where
// the symlink leads, which may be the real home. An entry with a wildcard is not followed.
func symlinkPattern(path string) string {
	if _, err := os.Readlink(path); err != nil || strings.HasSuffix(path, "*") {
		return path
	}
	return path + "*"
}
