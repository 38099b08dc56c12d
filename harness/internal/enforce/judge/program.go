package judge

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// Program adds the remaining facts to the start of a program, and returns the verdict for Conclude.
// inherited lists the descriptors past the standard three that the program would get. interpreters lists
// the programs that a script leads to, for [Call.Interpreters].
func (c *Call) Program(
	a *decision.ExecAccess, inherited func() []int, interpreters func() []fspath.Route,
) decision.Verdict {
	c.Lock()
	p := c.policy
	if c.danglesOnPath(*a) {
		return decision.Verdict{Errno: a.Fails}
	}
	checksRules := p.Strictness != guard.Standard
	if checksRules && a.From == guard.FromTests && a.Fails == 0 && c.copyOfSelf(a.Path) {
		a.Path = p.Self
	}
	if checksRules && (a.Path != p.Self || a.From != guard.FromTests) {
		a.Created = c.hasCreated(a.Path)
		a.Descriptors = inherited()
		a.OnPath = len(a.Args) > 0 && c.leadsAlongPath(a.Args[0], a.Path)
	}
	if a.Fails != 0 {
		c.noteUse(a.Path, false)
	}
	v := p.Exec(*a)
	// A harmful interpreter is reported before a missing rule, so that one round of advice is enough.
	if a.Fails != 0 || a.Path == p.Self || v.Errno != 0 && v.Class != guard.Unlisted {
		return v
	}
	if refusal := c.Interpreters(a, interpreters()); refusal.Errno != 0 {
		return refusal
	}
	return v
}

// Interpreters judges the programs that run a permitted script. If an interpreter is refused, a is changed to describe
// that interpreter.
func (c *Call) Interpreters(a *decision.ExecAccess, routes []fspath.Route) decision.Verdict {
	for _, route := range routes {
		next := decision.ExecAccess{Path: route.Path, Via: route.Via, Args: a.Args, Fails: CannotRun(route.Path)}
		if v := c.policy.Interpreter(next); v.Errno != 0 && !c.danglesOnPath(next) {
			if next.Path != a.Path {
				next.Args = []string{next.Path, a.Path}
			}
			*a = next
			return v
		}
	}
	return decision.Verdict{}
}

// NoteGoTest records the working directory in which the tree starts a Go test binary.
func (c *Call) NoteGoTest(dir string) {
	c.Lock()
	c.goTests[dir] = true
}

func (c *Call) danglesOnPath(a decision.ExecAccess) bool {
	return a.Fails != 0 && len(a.Via) > 0 && slices.Contains(c.policy.Path, filepath.Dir(a.Via[0]))
}

// copyOfSelf recognises the test binary in the fixture root, where a test puts it to stand in for a program.
func (c *Call) copyOfSelf(path string) bool {
	if !fspath.WithinAny(path, c.policy.Own) {
		return false
	}
	file, ok := versionOf(path)
	if original, _ := versionOf(c.policy.Self); !ok || file.size != original.size {
		return false
	}
	if !c.copies[file] {
		digest := fspath.Digest(path)
		c.copies[file] = digest != "" && digest == fspath.Digest(c.policy.Self)
	}
	return c.copies[file]
}

// leadsAlongPath reports whether looking for a bare name on PATH finds path.
func (c *Call) leadsAlongPath(name, path string) bool {
	if filepath.Base(name) != name {
		return false
	}
	dirs := c.policy.PathWithoutShims()
	found, err := fspath.LookPath(name, strings.Join(dirs, string(filepath.ListSeparator)), "/")
	return err == nil && fspath.Resolve(found) == path
}
