package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// Suggest names the toolchain that would fix v, or "" if it is in have or there is none.
func Suggest(v guard.Violation, have []string) string {
	for _, t := range known {
		if t.explains(v) && !slices.Contains(withIncluded(have), t.name) {
			return t.name
		}
	}
	return ""
}

func (t *toolchain) explains(v guard.Violation) bool {
	if t.alsoFixes != nil && t.alsoFixes(v) {
		return true
	}
	fragments := t.inputs
	if v.Op == guard.Write {
		fragments = t.outputs
	} else if v.Op != guard.Read && v.Op != guard.Stat && v.Op != guard.Exec {
		return false
	}
	path := filepath.ToSlash(v.Target) + "/"
	return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(path, fragment) }) ||
		v.Reason != guard.ReasonSource && slices.Contains(t.processes, v.Process)
}

// Missing names the toolchain that would replace the shim at the path program. It returns "" if program is no shim,
// or if that toolchain is in have or does not exist.
func Missing(program string, have []string) string {
	for _, t := range known {
		provides := slices.Contains(t.programs, filepath.Base(program))
		if provides && !slices.Contains(withIncluded(have), t.name) && managerOf(program) != "" {
			return t.name
		}
	}
	return ""
}

// Providing names the toolchain to which a program belongs, or returns "".
func Providing(program string) string {
	for _, t := range known {
		if slices.Contains(t.programs, filepath.Base(program)) {
			return t.name
		}
	}
	return ""
}
