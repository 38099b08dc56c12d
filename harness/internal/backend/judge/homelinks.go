package judge

import (
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/syspaths"
)

// A homeLink is a link in the real home that leads out of it. An app may look at such a link, with realpath or chdir,
// and afterwards use a path in which the link no longer appears.
type homeLink struct{ link, target string }

// withHomeLink adds to a route the link by which the tree has learned of its path, if there is one.
func (c *Call) withHomeLink(r fspath.Route) fspath.Route {
	links, allow := c.homeLinks.Load(), &c.policy.Allow
	// An app that has been allowed a path need not have learned of it from a link.
	if links == nil || fspath.CoveredByAny(r.Path, allow.Read) || fspath.CoveredByAny(r.Path, allow.Write) {
		return r
	}
	for _, l := range *links {
		if fspath.Within(r.Path, l.target) {
			r.Via = append([]string{l.link}, r.Via...)
			break
		}
	}
	return r
}

// noteHomeLinks remembers where a permitted look has led, if it went through the real home.
func (c *Call) noteHomeLinks(r fspath.Route) {
	p, all := c.policy, append(slices.Clip(r.Via), r.Path)
	first := slices.IndexFunc(all, p.PrivateToHome)
	if first < 0 {
		return
	}
	for _, link := range all[first:] {
		target := fspath.Resolve(link)
		// A shortcut to the checkout, to /tmp or to /usr does not make those a part of the home.
		if target == link || fspath.WithinAny(target, p.Homes) && p.PrivateToHome(target) || syspaths.Device(target) ||
			fspath.AboveAny(target, slices.Concat(p.Own, p.Sources, p.Path, syspaths.Trees)) {
			continue
		}
		c.Lock()
		var links []homeLink
		if known := c.homeLinks.Load(); known != nil {
			links = slices.Clip(*known)
		}
		if l := (homeLink{all[first], target}); !slices.Contains(links, l) {
			links = append(links, l)
			c.homeLinks.Store(&links)
		}
	}
}
