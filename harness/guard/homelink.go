package guard

import (
	"slices"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// A link in the real home counts as the home wherever it leads, because whether it is there depends on the developer.

// homeLink returns a link in the home that the access follows, as dotfile managers make them, or "".
func (p *Policy) homeLink(a FileAccess, standard bool) string {
	for _, link := range a.Via {
		if p.PrivateToHome(link) && (!standard || p.toolchainFor(FileAccess{Op: Read, Path: link}) == "") {
			return link
		}
	}
	return ""
}

// forHomeLink returns the policy for an access that follows such a link. It lacks the entries of `allow` that name
// nothing in the real home: advice writes those, and they must not open it.
func (p *Policy) forHomeLink() *Policy {
	without := func(granted, allowed []string) []string {
		granted = slices.Clone(granted)
		for _, entry := range allowed {
			// Only one is removed, since a toolchain may have the same entry.
			if i := slices.Index(granted, entry); i >= 0 && !p.inHomeApartFromCheckout(entry) {
				granted = slices.Delete(granted, i, i+1)
			}
		}
		return granted
	}
	q := *p
	q.Grant.Read, q.Grant.Write = without(p.Grant.Read, p.Allow.Read), without(p.Grant.Write, p.Allow.Write)
	q.Grant.List, q.Grant.Create = without(p.Grant.List, p.Allow.List), without(p.Grant.Create, p.Allow.Create)
	return &q
}

func (p *Policy) inHomeApartFromCheckout(path string) bool {
	return fspath.WithinAny(path, p.Homes) && !p.covers(p.Wider.Checkouts, path) && !p.covers(p.Wider.GitDirs, path)
}

// looksOutOfHome reports whether a program follows such a link to a folder at which it may look only because that lies
// above something that it may use. After a chdir to that folder, the link would show in no later path.
func (p *Policy) looksOutOfHome(a FileAccess) bool {
	if a.Op == Write || p.readable(a.Path) || p.toolchainFor(FileAccess{Op: Read, Path: a.Path}) != "" {
		return false
	}
	return fspath.AboveAny(a.Path, p.Sources) || p.above(a.Path, true) && !fspath.WithinAny(a.Path, p.Homes)
}

// throughHome judges an access that would be permitted, or be no access to the home, without the link.
func (p *Policy) throughHome(a FileAccess, link string, standard bool) Verdict {
	switch {
	case a.Op == Stat && p.alongPath(a):
		return Verdict{}
	case a.Op == Stat && p.excusesHarmless(standard):
		return readsAsMissing(link)
	case p.ignoredFile(a):
		return p.refuseIgnored(a)
	}
	return linkViolation(link)
}

func linkViolation(link string) Verdict {
	v := violation(ReasonHome)
	v.Detail = "It was reached through " + show(link) + ", a link in the real home. An allow must name that link."
	return v
}
