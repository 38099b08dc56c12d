package toolchain

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
)

// Suggest names the toolchain that would mend v, or "" if it is in have or there is none.
func Suggest(v guard.Violation, have []string) string {
	for _, t := range known {
		if t.explains(v) && !slices.Contains(have, t.name) {
			return t.name
		}
	}
	return ""
}

func (t *toolchain) explains(v guard.Violation) bool {
	if t.mends != nil && t.mends(v) {
		return true
	}
	traces := t.inputs
	if v.Op == guard.Write {
		traces = t.outputs
	} else if v.Op != guard.Read && v.Op != guard.Stat {
		return false
	}
	path := filepath.ToSlash(v.Target) + "/"
	return slices.ContainsFunc(traces, func(trace string) bool { return strings.Contains(path, trace) }) ||
		v.Reason != guard.ReasonSource && slices.Contains(t.processes, v.Process)
}

// Missing names the toolchain, not in have, for want of which program may have
// failed, or "". A shim that finds no install in a scratch home commits no violation.
func Missing(program string, have []string) string {
	for _, t := range known {
		if slices.Contains(t.programs, filepath.Base(program)) && !slices.Contains(have, t.name) && managerOf(program) != "" {
			return t.name
		}
	}
	return ""
}
