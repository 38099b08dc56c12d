package proof

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Root is a folder in which state may lie. Its path is free of links.
type Root struct{ Path, Kind string }

// Home is a home that the spec declares.
type Home struct{ Name, Path, Variable string }

// Rules holds the facts of one app.
type Rules struct {
	// A path in one of Roots is proven even inside one of RealHomes. Only roots that the harness made can be there.
	Roots     []Root
	Homes     []Home
	RealHomes []string
	// Dir is where the app's relative paths start, and Tilde its own home.
	Dir, Tilde string
	// Skip lists the keys and homes that are not checked.
	Skip []string
	// Follow finds where an absolute path leads. Nothing else looks at files.
	Follow func(path string) fspath.Route
}

// Proven is a path that lies in a root.
type Proven struct{ Key, Path, In string }

// Judge returns the entries that lie in a root, and a message for each problem.
// The proof holds if there are no problems.
func (r Rules) Judge(entries []Entry) (proven []Proven, problems []string) {
	var reported []string
	for _, e := range entries {
		if r.skipped(e.Key) {
			continue
		}
		p, problem := r.judge(e)
		if problem == "" {
			proven = append(proven, p)
			continue
		}
		subject := "path " + strconv.Quote(e.Key)
		advice := "point it into the scratch root or, if it is not state, list it in paths.skip"
		if home := r.homeOf(e.Key); home != nil {
			subject, advice = "home "+strconv.Quote(home.Name), "the app must honour "+home.Variable
			reported = append(reported, home.Name)
		}
		problems = append(problems, fmt.Sprintf("%s is %s; %s", subject, problem, advice))
	}
	if len(proven)+len(problems) == 0 {
		problems = append(problems,
			`the paths endpoint reports no paths; it should answer {"paths": {"<name>": "<path>"}}`)
	}
	for _, home := range r.Homes {
		dir := r.Follow(home.Path).Path
		used := slices.ContainsFunc(proven, func(p Proven) bool { return fspath.Within(p.Path, dir) })
		if !used && !slices.Contains(reported, home.Name) && !slices.Contains(r.Skip, home.Name) {
			problems = append(problems, fmt.Sprintf("the app reports no path in home %q, %s; "+
				"it must honour %s and report it, or list the home in paths.skip", home.Name, home.Path, home.Variable))
		}
	}
	return proven, problems
}

func (r Rules) judge(e Entry) (Proven, string) {
	if e.Path == "" || len(e.Path) > maxPath || strings.ContainsRune(e.Path, 0) {
		return Proven{}, fmt.Sprintf("%.60q, which is no path", e.Path)
	}
	path := withoutScheme(e.Path, runtime.GOOS == "windows")
	route := r.Follow(fspath.Abs(r.Dir, fspath.Tilde(path, r.Tilde)))
	shown := show(e.Path)
	if route.Loop {
		return Proven{}, shown + ", a loop of links"
	}
	for _, root := range r.Roots {
		if fspath.Within(route.Path, root.Path) {
			return Proven{e.Key, route.Path, root.Kind}, ""
		}
	}
	if route.Path != e.Path {
		shown += ", which leads to " + show(route.Path)
	}
	if fspath.WithinAny(route.Path, r.RealHomes) {
		return Proven{}, shown + ", inside the real home"
	}
	return Proven{}, shown + ", outside every root"
}

func (r Rules) skipped(key string) bool {
	return slices.ContainsFunc(r.Skip, func(skip string) bool { return under(key, skip) || under("paths."+key, skip) })
}

func under(key, name string) bool {
	rest, ok := strings.CutPrefix(key, name)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// homeOf finds the home that a key names, at any depth.
func (r Rules) homeOf(key string) *Home {
	for _, part := range strings.FieldsFunc(key, func(c rune) bool { return c == '.' || c == '[' }) {
		if i := slices.IndexFunc(r.Homes, func(h Home) bool { return strings.EqualFold(h.Name, part) }); i >= 0 {
			return &r.Homes[i]
		}
	}
	return nil
}

func show(path string) string {
	if strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}
