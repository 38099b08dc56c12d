package builddir

import (
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/lazy"
)

var reference = lazy.Regexp(`\$\{?SCRATCH_BUILD\b\}?([^\s"':;,&|<>)]*)`)

// named returns those of the candidates that the settings name, directly or by a directory. If the settings name
// nothing, or something that is not in the output, then any file may be in use, and it returns all candidates.
func (f files) named(settings, candidates []string) []string {
	var paths []string
	for _, text := range settings {
		for _, match := range reference().FindAllStringSubmatch(text, -1) {
			paths = append(paths, filepath.Join(top, match[1]))
		}
	}
	isInOutput := func(path string) bool {
		for name := range f {
			if fspath.Within(top+name, path) {
				return true
			}
		}
		return false
	}
	if len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return !isInOutput(path) }) {
		return candidates
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(name string) bool {
		return !fspath.WithinAny(top+name, paths)
	})
}

// top stands for the output directory, as paths are compared in their absolute form.
const top = string(filepath.Separator)
