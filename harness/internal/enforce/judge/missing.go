package judge

import (
	"path/filepath"
	"slices"
	"syscall"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// passesOnlyWhileMissing reports whether a test has looked for a missing file or program whose use would be a
// violation. go does not notice when a file outside the module appears, so such a pass must not be cached.
func (c *Call) passesOnlyWhileMissing(a guard.FileAccess, v guard.Verdict) bool {
	p := c.policy
	switch {
	case len(p.Watch) == 0, !p.Test, v.Errno == 0 && (a.Op != guard.Stat || p.EnforcesStandard()):
		return false
	case fspath.WithinAny(a.Path, p.Own), fspath.CoveredByAny(a.Path, p.Watch):
		return false
	case v.Errno != 0:
		return a.Fails == syscall.ENOENT
	}
	a.Op = guard.Read
	refused := p.File(a).Reason != "" || slices.Contains(p.Path, filepath.Dir(a.Path))
	return refused && missing(a.Path)
}
