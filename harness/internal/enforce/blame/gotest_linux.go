package blame

import (
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/gostack"
)

func (t *Tracker) goSite(tid int) Site {
	b := t.binaries.Of(tid)
	if b == nil {
		return Site{}
	}
	frames, sp := b.Blocked(tid)
	ancestry := func() [][]gostack.Frame {
		if sp == 0 {
			return nil
		}
		return b.Ancestry(sp)
	}
	return t.goTests.Site(frames, ancestry, func(_ int, stack []gostack.Frame) string { return b.TestName(stack) })
}

// InGoFunction reports whether the call comes from within a function of a Go program.
func (t *Tracker) InGoFunction(tid int, name string) bool {
	b := t.binaries.Of(tid)
	if b == nil {
		return false
	}
	frames, _ := b.Blocked(tid)
	return indexOf(frames, name) >= 0
}

// InGoPackages reports whether the call comes from within a package whose import path starts with prefix.
func (t *Tracker) InGoPackages(tid int, prefix string) bool {
	b := t.binaries.Of(tid)
	if b == nil {
		return false
	}
	frames, _ := b.Blocked(tid)
	return slices.ContainsFunc(frames, func(f gostack.Frame) bool { return strings.HasPrefix(f.Func, prefix) })
}
