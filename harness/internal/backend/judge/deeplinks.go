package judge

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
)

// deepLinks finds the link, deep in the real home, that leads to a file which a program names directly. The search is
// too slow for every run, so it starts at the first read of a file that is neither the run's own nor installed.
type deepLinks struct {
	once sync.Once
	// given are the directories that the run has, and installs those that PATH leads to or that toolchains use.
	given, installs []string
	search          func() []fspath.HomePart
}

func (d *deepLinks) prepare(p *guard.Policy) {
	d.given = slices.Concat(p.Own, p.Sources, p.Wider.Checkouts, p.Wider.GitDirs, p.PeerRoots)
	for _, dir := range p.Path {
		if parent := filepath.Dir(dir); filepath.Base(dir) == "bin" && parent != "/" {
			dir = parent
		}
		d.installs = append(d.installs, dir)
	}
	for _, t := range p.Wider.Toolchains {
		d.installs = slices.Concat(d.installs, t.Read, t.Write)
	}
	d.search = sync.OnceValue(func() []fspath.HomePart {
		// A link to a directory above the checkout or the base does not make their neighbours part of the home.
		return slices.DeleteFunc(fspath.DeepLinks(p.Homes), func(part fspath.HomePart) bool {
			return fspath.AboveAny(part.Path, d.given)
		})
	})
}

// leadingTo returns a link that leads to path or to a directory above it, or "".
func (d *deepLinks) leadingTo(path string, p *guard.Policy) string {
	d.once.Do(func() { d.prepare(p) })
	if fspath.IsSystemPath(path) || fspath.AboveAny(path, d.given) {
		return ""
	}
	for _, dirs := range [][]string{d.given, p.Homes, d.installs, syspaths.Trees} {
		if fspath.WithinAny(path, dirs) {
			return ""
		}
	}
	if granted(path, p.Grant) || !fspath.Exists(path) {
		return ""
	}
	for _, part := range d.search() {
		if fspath.Within(path, part.Path) {
			return part.Name
		}
	}
	return ""
}

// granted reports whether the rules name a path.
func granted(path string, r guard.Rules) bool {
	return fspath.CoveredByAny(path, r.Read) || fspath.CoveredByAny(path, r.Write) ||
		fspath.CoveredByAny(path, r.Create) || fspath.MatchedByAny(path, r.List)
}
