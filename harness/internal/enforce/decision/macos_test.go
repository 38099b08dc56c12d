//go:build unix

package decision_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// readMacLink knows the symlinks that every Mac has, and one that a test has made.
func readMacLink(path string) (string, error) {
	target, isLink := map[string]string{
		"/tmp": "private/tmp", "/var": "private/var", "/etc": "private/etc",
		"/private/etc/localtime":                   "/var/db/timezone/zoneinfo/UTC",
		"/private/var/folders/ab/t/root/t/library": "/Users/dev/Library",
	}[strings.ToLower(path)]
	if !isLink {
		return "", os.ErrInvalid
	}
	return target, nil
}

// This test is not parallel, as it changes a variable that the others read.
func TestPathsAreJudgedAsOnMacOS(t *testing.T) {
	defer func(system string) { fspath.System = system }(fspath.System)
	fspath.System = "darwin"
	const root, checkout = "/private/var/folders/ab/T/root", "/Users/dev/src/App"
	const allowed, home, outside, source = "", decision.ReasonHome, decision.ReasonOutside, decision.ReasonSource
	policy := decision.Policy{
		Test: true, Homes: []string{"/Users/dev"}, Own: []string{root + "/t"}, Sources: []string{checkout},
		Grant: decision.Rules{Write: []string{root + "/home", "/private/tmp/app-*.lock"}},
		Wider: decision.Wider{Checkouts: []string{checkout}}, Path: []string{"/Users/dev/bin"},
	}
	for _, c := range []struct {
		op                     decision.Op
		path, strict, standard string
	}{
		{decision.Write, "/var/folders/ab/T/root/t/file", allowed, allowed},
		{decision.Write, "/VAR/Folders/ab/t/ROOT/t/file", allowed, allowed},
		{decision.Write, "/var/folders/ab/T/root/home/Library/Caches/app", allowed, allowed},
		{decision.Write, "/var/folders/ab/T/root/t/library/Preferences/app.plist", home, home},
		{decision.Write, "/var/folders/ab/T/other", outside, outside},
		{decision.Write, "/var/folders/ab/C/cache", outside, outside},
		{decision.Write, "/dev/stderr", allowed, allowed},
		{decision.Write, "/dev/fd/2", allowed, allowed},
		{decision.Write, "/dev/ttys003", allowed, allowed},
		{decision.Write, "/dev/disk0", outside, outside},
		{decision.Write, "/tmp/file", outside, outside},
		{decision.Write, "/tmp/App-1.LOCK", allowed, allowed},
		{decision.Write, "/tmp/../var/folders/ab/T/root/t/file", allowed, allowed},

		{decision.Read, "/Users/dev/Library/Keychains/login.keychain-db", home, home},
		{decision.Read, "/users/DEV/library/Application Support/app", home, home},
		{decision.Read, "/System/Volumes/Data/Users/dev/Library/Mail", home, home},
		{decision.Read, "/Users/developer/notes", outside, allowed},
		{decision.Stat, "/users/dev/BIN/git", allowed, allowed},

		{decision.Read, "/users/dev/src/app/go.mod", allowed, allowed},
		{decision.Write, "/users/dev/src/app/new", source, allowed},
		{decision.Write, "/Users/dev/src/App/.GIT/new", source, source},

		{decision.Read, "/etc/hosts", allowed, allowed},
		{decision.Read, "/private/etc/SSL/cert.pem", allowed, allowed},
		{decision.Read, "/etc/localtime", allowed, allowed},
		{decision.Read, "/etc/sudoers", outside, allowed},
		{decision.Read, "/System/Library/CoreServices/SystemVersion.plist", allowed, allowed},
		{decision.Read, "/System/Volumes/Data/private/var/db/sudo", outside, allowed},
		{decision.Read, "/Library/Frameworks/Python.framework/Python", allowed, allowed},
		{decision.Read, "/Library/Keychains/System.keychain", outside, allowed},
	} {
		route := fspath.Walk(c.path, true, readMacLink)
		access := decision.FileAccess{Op: c.op, Path: route.Path, Via: route.Via, Missing: c.op == decision.Write}
		access.Open = c.op != decision.Stat
		wants := map[decision.Strictness]string{decision.Strict: c.strict, decision.Standard: c.standard}
		for strictness, want := range wants {
			policy.Strictness = strictness
			verdict := policy.File(access)
			assert.Equal(t, want, verdict.Reason, "%s %s under %s", c.op, c.path, strictness)
			assert.Equal(t, want == allowed, verdict.Errno == 0, "%s %s under %s", c.op, c.path, strictness)
		}
	}
}
