package judge

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
)

// Program adds the remaining facts to the start of a program, and returns the verdict for Conclude.
// inherited lists the descriptors past the standard three that the program would get.
func (c *Call) Program(a *guard.ExecAccess, inherited func() []int) guard.Verdict {
	c.Lock()
	p := c.policy
	if a.Fails != 0 && len(a.Via) > 0 && slices.Contains(p.Path, filepath.Dir(a.Via[0])) {
		return guard.Verdict{Errno: a.Fails} // a dangling link on PATH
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
	return p.Exec(*a)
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
	dirs := slices.DeleteFunc(slices.Clone(c.policy.Path), func(dir string) bool { return dir == c.policy.Shims })
	found, err := fspath.LookPath(name, strings.Join(dirs, string(filepath.ListSeparator)), "/")
	return err == nil && fspath.Resolve(found) == path
}
