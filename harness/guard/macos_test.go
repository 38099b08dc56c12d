//go:build unix

package guard_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// readMacLink knows the links that every Mac has, and one that a test has made.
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
	const allowed, home, outside, source = "", guard.ReasonHome, guard.ReasonOutside, guard.ReasonSource
	policy := guard.Policy{
		Test: true, Homes: []string{"/Users/dev"}, Own: []string{root + "/t"}, Sources: []string{checkout},
		Grant: guard.Rules{Write: []string{root + "/home", "/private/tmp/app-*.lock"}},
		Wider: guard.Wider{Checkouts: []string{checkout}}, Path: []string{"/Users/dev/bin"},
	}
	for _, c := range []struct {
		op                     guard.Op
		path, strict, standard string
	}{
		{guard.Write, "/var/folders/ab/T/root/t/file", allowed, allowed},
		{guard.Write, "/VAR/Folders/ab/t/ROOT/t/file", allowed, allowed},
		{guard.Write, "/var/folders/ab/T/root/home/Library/Caches/app", allowed, allowed},
		{guard.Write, "/var/folders/ab/T/root/t/library/Preferences/app.plist", home, home},
		{guard.Write, "/var/folders/ab/T/other", outside, outside},
		{guard.Write, "/var/folders/ab/C/cache", outside, outside},
		{guard.Write, "/dev/stderr", allowed, allowed},
		{guard.Write, "/dev/fd/2", allowed, allowed},
		{guard.Write, "/dev/ttys003", allowed, allowed},
		{guard.Write, "/dev/disk0", outside, outside},
		{guard.Write, "/tmp/file", outside, outside},
		{guard.Write, "/tmp/App-1.LOCK", allowed, allowed},
		{guard.Write, "/tmp/../var/folders/ab/T/root/t/file", allowed, allowed},

		{guard.Read, "/Users/dev/Library/Keychains/login.keychain-db", home, home},
		{guard.Read, "/users/DEV/library/Application Support/app", home, home},
		{guard.Read, "/System/Volumes/Data/Users/dev/Library/Mail", home, home},
		{guard.Read, "/Users/developer/notes", outside, allowed},
		{guard.Stat, "/users/dev/BIN/git", allowed, allowed},

		{guard.Read, "/users/dev/src/app/go.mod", allowed, allowed},
		{guard.Write, "/users/dev/src/app/new", source, allowed},
		{guard.Write, "/Users/dev/src/App/.GIT/new", source, source},

		{guard.Read, "/etc/hosts", allowed, allowed},
		{guard.Read, "/private/etc/SSL/cert.pem", allowed, allowed},
		{guard.Read, "/etc/localtime", allowed, allowed},
		{guard.Read, "/etc/sudoers", outside, allowed},
		{guard.Read, "/System/Library/CoreServices/SystemVersion.plist", allowed, allowed},
		{guard.Read, "/System/Volumes/Data/private/var/db/sudo", outside, allowed},
		{guard.Read, "/Library/Frameworks/Python.framework/Python", allowed, allowed},
		{guard.Read, "/Library/Keychains/System.keychain", outside, allowed},
	} {
		route := fspath.Walk(c.path, true, readMacLink)
		access := guard.FileAccess{Op: c.op, Path: route.Path, Via: route.Via, Missing: c.op == guard.Write}
		access.Open = c.op != guard.Stat
		for strictness, want := range map[guard.Strictness]string{guard.Strict: c.strict, guard.Standard: c.standard} {
			policy.Strictness = strictness
			verdict := policy.File(access)
			assert.Equal(t, want, verdict.Reason, "%s %s under %s", c.op, c.path, strictness)
			assert.Equal(t, want == allowed, verdict.Errno == 0, "%s %s under %s", c.op, c.path, strictness)
		}
	}
}
