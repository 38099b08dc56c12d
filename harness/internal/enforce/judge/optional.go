package judge

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// optionalWrite reports whether a violation is a write that a tool makes on its own and can do without.
// It stays refused, but is not reported.
func (c *Call) optionalWrite(path string, u Use, v guard.Verdict) bool {
	if v.Reason == "" || v.Errno == 0 {
		return false
	}
	return u == Create && c.refreshesGitIndex(path) ||
		c.policy.Test && u == MakeDir && v.Reason == guard.ReasonOutside && c.inGoTelemetry()
}

// inGoTelemetry reports whether a Go tool is making the folder of its counters. It does so if a test has cleared its
// variables and set HOME to a missing folder, as testscript does.
func (c *Call) inGoTelemetry() bool {
	if c.Caller.Executable() == c.policy.Self {
		return false
	}
	c.Lock()
	return c.Caller.InGoPackages("cmd/vendor/golang.org/x/telemetry")
}

// refreshesGitIndex reports whether a git query is locking the checkout's index to refresh it.
// GIT_OPTIONAL_LOCKS prevents that only for git status, and only if the test passes the variable on.
func (c *Call) refreshesGitIndex(path string) bool {
	if filepath.Base(path) != "index.lock" || !fspath.WithinAny(path, c.policy.Wider.GitDirs) ||
		filepath.Base(c.Caller.Executable()) != "git" {
		return false
	}
	args := c.Caller.Args()
	for i := 1; i < len(args); i++ {
		if args[i] == "-c" || args[i] == "-C" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return slices.Contains([]string{"status", "diff", "describe"}, args[i])
		}
	}
	return false
}
