package landlock

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
	"github.com/scratchkit/scratchkit/testdata/ci"
)

// setting makes a home with a checkout in it, a scratch root, and a strict policy for tests.
func setting(t *testing.T) (dir string, c backend.Config) {
	if backend.Nested() { // as under test:safe, also in CI
		t.Skip("this needs no other guard around it")
	}
	if ABI() < 2 {
		ci.Skip(t, "this needs Landlock")
	}
	dir = fspath.Resolve(t.TempDir())
	for _, file := range []string{"home/secret", "home/app/old", "home/tool/bin", "home/tool/token", "base/own/file",
		"other/file"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(dir+"/"+file), 0o755))
		require.NoError(t, os.WriteFile(dir+"/"+file, nil, 0o644))
	}
	checkout := []string{dir + "/home/app"}
	return dir, backend.Config{Status: guard.Status{LandlockABI: ABI()}, Policy: &decision.Policy{
		Test: true, Homes: []string{dir + "/home"}, Own: []string{dir + "/base/own"}, Sources: checkout,
		Wider: decision.Wider{Checkouts: checkout},
		Grant: guard.Rules{Read: []string{dir + "/home/tool"}}, Hidden: []string{dir + "/home/tool/token"},
	}}
}

// restricted calls f on a thread that restrict has confined.
func restricted(t *testing.T, restrict func() error, f func()) {
	done := make(chan struct{})
	backend.OnOwnThread(func() {
		defer close(done)
		if assert.NoError(t, restrict()) {
			f()
		}
	})
	<-done
}

func alone(c backend.Config) func() error {
	return func() error {
		_, err := Backend{}.Launch(c, func() error { return nil })
		return err
	}
}

// access says whether a file can be read and written, as "rw", "r-", "-w" or "--".
func access(file string) string {
	result := []byte("--")
	for i, flags := range []int{unix.O_RDONLY, unix.O_WRONLY} {
		if fd, err := unix.Open(file, flags, 0); err == nil {
			unix.Close(fd)
			result[i] = "rw"[i]
		}
	}
	return string(result)
}

func TestEachPolicyGetsItsFiles(t *testing.T) {
	dir, c := setting(t)
	files := []string{"home/secret", "home/app/old", "home/tool/bin", "home/tool/token", "base/own/file", "other/file"}
	check := func(name string, restrict func() error, want ...string) {
		restricted(t, restrict, func() {
			for i, file := range files {
				assert.Equal(t, want[i], access(dir+"/"+file), "%s: %s", name, file)
			}
		})
	}
	backstop := func() error { return Backstop(c) }
	check("no rules", func() error { return nil }, "rw", "rw", "rw", "rw", "rw", "rw")
	check("strict", alone(c), "--", "r-", "r-", "--", "rw", "--")
	check("behind strict", backstop, "r-", "r-", "r-", "r-", "rw", "r-")
	c.Policy.Strictness = guard.Standard
	check("standard", alone(c), "--", "r-", "r-", "--", "rw", "r-")
	check("behind standard", backstop, "r-", "rw", "r-", "r-", "rw", "r-")
	c.Policy.Test = false
	check("an app", alone(c), "--", "r-", "r-", "--", "rw", "r-")
}

func TestAGrantAboveTheHomeDoesNotOpenIt(t *testing.T) {
	dir, c := setting(t)
	c.Policy.Grant.Write = []string{dir, dir + "/home/missing/file"}
	restricted(t, alone(c), func() {
		assert.Equal(t, "rw", access(dir+"/other/file"))
		assert.Equal(t, "--", access(dir+"/home/secret"))
	})
}

func TestOnlyALeaseOpensTCPPorts(t *testing.T) {
	_, c := setting(t)
	for lease, want := range map[bool]error{false: unix.EACCES, true: nil} {
		if ABI() < 4 {
			want = nil
		}
		c.Policy.Lease = lease
		restricted(t, alone(c), func() {
			fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
			assert.NoError(t, err)
			defer unix.Close(fd)
			assert.Equal(t, want, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
		})
	}
}

func TestAnOlderKernelIsAskedOnlyForWhatItKnows(t *testing.T) {
	setting(t)
	all := handled{files: rightsWrite, net: unix.LANDLOCK_ACCESS_NET_BIND_TCP, scopes: unix.LANDLOCK_SCOPE_SIGNAL}
	for abi := 1; abi <= ABI(); abi++ {
		r, err := newRuleset(abi, all)
		require.NoError(t, err)
		unix.Close(r.fd)
		assert.Equal(t, []bool{abi >= 2, abi >= 3, abi >= 4, abi >= 6}, []bool{
			r.handled.files&unix.LANDLOCK_ACCESS_FS_REFER != 0, r.handled.files&unix.LANDLOCK_ACCESS_FS_TRUNCATE != 0,
			r.handled.net != 0, r.handled.scopes != 0,
		}, "ABI %d", abi)
	}
}

func TestAScriptBringsItsInterpreterAndLoader(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	require.NoError(t, os.WriteFile(script, []byte("#!/usr/bin/env -S A=b sh -e\n"), 0o755))
	p := &decision.Policy{Test: true, Self: script, Path: []string{"/bin"}}
	assert.Subset(t, runnable(p), []string{script, "/usr/bin/env", "/bin/sh", loader("/bin/sh")})
	assert.FileExists(t, loader("/bin/sh"))
}

func TestPortsAreReadFromRules(t *testing.T) {
	ports, all := rulePorts([]string{"localhost:80", "[::1]:443", "/run/x.sock"})
	assert.Equal(t, []int{80, 443}, ports)
	assert.False(t, all)
	_, all = rulePorts([]string{"localhost:*"})
	assert.True(t, all)
}

func TestTheBackstopPermitsWhatIsCreatedLaterOrLiesOnAnUnknownFileSystem(t *testing.T) {
	dir, c := setting(t)
	c.Policy.Strictness = guard.Standard
	c.Policy.Wider.Toolchains = []decision.ToolchainGrant{{Write: []string{dir + "/other/cache"}}}
	restricted(t, func() error { return Backstop(c) }, func() {
		assert.NoError(t, os.Mkdir(dir+"/other/cache", 0o700))
	})

	// sysfs stands in for 9p, which this test cannot mount.
	assert.Equal(t, "/", anchor("/sys/kernel"))
	assert.Equal(t, "/proc/sys", anchor("/proc/sys"))
}

func TestTheFoldersThatTheBackstopLeavesOpenInTheHomeAreListed(t *testing.T) {
	dir, c := setting(t)
	home := dir + "/home"
	for name, k := range map[string]struct {
		grant guard.Rules
		want  []string
	}{
		"nothing":                 {},
		"outside the home":        {guard.Rules{Write: []string{dir + "/other/file"}}, nil},
		"in the checkout":         {guard.Rules{Write: []string{home + "/app/new"}}, nil},
		"a file in a folder":      {guard.Rules{Write: []string{home + "/tool/bin"}}, []string{home + "/tool"}},
		"a pattern in a folder":   {guard.Rules{Write: []string{home + "/tool/*.log"}}, []string{home + "/tool"}},
		"new files in a folder":   {guard.Rules{Create: []string{home + "/tool"}}, []string{home + "/tool"}},
		"below a missing folder":  {guard.Rules{Write: []string{home + "/missing/file"}}, []string{home}},
		"a folder and its file":   {guard.Rules{Write: []string{home + "/tool", home + "/tool/bin"}}, []string{home}},
		"a neighbour of the home": {guard.Rules{Write: []string{dir + "/other"}}, []string{home}},
	} {
		c.Policy.Grant = k.grant
		open := UnprotectedInHome(c.Status, c.Policy)
		assert.Equal(t, k.want, open, name)
		restricted(t, func() error { return Backstop(c) }, func() {
			for _, file := range []string{home + "/secret", home + "/tool/token"} {
				assert.Equal(t, fspath.WithinAny(file, open), access(file) == "rw", "%s: %s", name, file)
			}
		})
	}
}
