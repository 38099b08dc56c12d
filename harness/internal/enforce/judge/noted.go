package judge

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/violation"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/process/shm"
)

// widenAfter is how many entries of one directory are noted before the directory is noted in their place. This only
// bounds memory and time, and keeps one large directory from filling the list. Package suggest generalises the advice.
const widenAfter = 8

// maxCreatedNotes is how many new files in the checkout are noted by name, in case the tests leave them there.
const maxCreatedNotes = 200

// notes holds what a learning run has permitted and the configured policy would refuse. A suite can do that millions of
// times, so among the accesses that one setting would allow, only the first is kept.
type notes struct {
	list    violation.Set
	seen    map[noteKey]bool
	dirs    []string // readable directories that are noted whole
	created int
	entries map[string]int // how many entries of a directory are noted
}

type noteKey struct {
	op             guard.Op
	reason, detail string
}

// note records an access, unless an earlier one needs the same setting.
func (c *Call) note(v decision.Verdict, tried guard.Violation) {
	n, key := &c.notes, noteKey{op: tried.Op, reason: v.Reason, detail: tried.Target}
	reads := tried.Op == guard.Read || tried.Op == guard.Stat
	switch {
	case v.Toolchain != "" && v.Wanted == nil:
		key = noteKey{detail: v.Toolchain}
	case v.Creates && n.created < maxCreatedNotes:
		n.created++
	case v.Temporary:
		tried.Target = cmp.Or(shm.Entry(tried.Target), tried.Target)
		key.detail = tried.Target
	case v.Reason == guard.ReasonNoLease, tried.Op == guard.Write && v.Reason == guard.ReasonSource:
		key.detail = ""
	case v.Wanted != nil:
		// Arguments and digests differ from call to call, and advice does not use them.
		program := *v.Wanted
		program.Run, program.SHA256, program.Pins = program.Run[:min(1, len(program.Run))], "", nil
		if slices.Contains(program.Run, guard.FixtureScript) {
			program.Name = ""
		}
		key.detail = fmt.Sprint(program)
	case reads && v.Reason == guard.ReasonSource:
		// The file is hidden, and only a setting that names it, not a directory above, makes it visible.
		holds := func(hidden string) bool { return fspath.Within(tried.Target, hidden) }
		if i := slices.IndexFunc(c.policy.Hidden, holds); i >= 0 {
			key.detail = c.policy.Hidden[i]
		}
	case reads && fspath.WithinAny(tried.Target, n.dirs):
		return
	}
	if n.seen[key] {
		return
	}
	n.seen[key] = true
	if reads && v.Toolchain == "" && v.Reason != guard.ReasonSource {
		if dir := c.widen(tried.Target); dir != tried.Target {
			tried.Target, tried.Fix.Allow.Read = dir, []string{dir} // all of it is needed, not only its listing
		}
	}
	c.Caller.Fill(&tried)
	n.list.Add(tried)
}

// widen returns path, or a directory above it once many of that directory's entries have been read.
func (c *Call) widen(path string) string {
	n, dir := &c.notes, filepath.Dir(path)
	n.entries[dir]++
	if n.entries[dir] <= widenAfter || filepath.Dir(dir) == dir ||
		c.policy.File(decision.FileAccess{Op: guard.Read, Path: dir}).Class != guard.Unlisted {
		return path
	}
	n.dirs = append(n.dirs, dir)
	return c.widen(dir)
}
