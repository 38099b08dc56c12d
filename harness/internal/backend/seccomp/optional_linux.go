package seccomp

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/fspath"
	"github.com/scratchkit/scratchkit/harness/internal/proc"
)

// optionalWrite reports whether a violation is a write that a tool makes on its own and can do without.
// It stays refused, but is not reported.
func (c *call) optionalWrite(path string, u use, v guard.Verdict) bool {
	if v.Reason == "" || v.Errno == 0 || !c.policy.Test {
		return false
	}
	return u == create && c.refreshesGitIndex(path) ||
		u == makeDir && v.Reason == guard.ReasonOutside && c.inGoTelemetry()
}

// inGoTelemetry reports whether a Go tool is making the folder of its counters. It does so if a test has cleared its
// variables and set HOME to a missing folder, as testscript does.
func (c *call) inGoTelemetry() bool {
	if c.executable() == c.policy.Self {
		return false
	}
	c.lock()
	return c.blame.InGoPackages(c.tid, "cmd/vendor/golang.org/x/telemetry")
}

// refreshesGitIndex reports whether a git query is locking the checkout's index to refresh it.
// GIT_OPTIONAL_LOCKS prevents that only for git status, and only if the test passes the variable on.
func (c *call) refreshesGitIndex(path string) bool {
	if filepath.Base(path) != "index.lock" || !fspath.WithinAny(path, c.policy.Wider.GitDirs) ||
		filepath.Base(c.executable()) != "git" {
		return false
	}
	args := proc.Args(c.tid)
	for i := 1; i < len(args); i++ {
		if args[i] == "-c" || args[i] == "-C" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return slices.Contains([]string{"status", "diff", "describe"}, args[i])
		}
	}
	return false
}
