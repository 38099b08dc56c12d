package decision_test

import (
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

type file = decision.FileAccess

func read(path string) file  { return file{Op: decision.Read, Path: path, Open: true} }
func write(path string) file { return file{Op: decision.Write, Path: path, Open: true} }
func stat(path string) file  { return file{Op: decision.Stat, Path: path} }

func mkdir(path string, fails syscall.Errno) file {
	return file{Op: decision.Write, Path: path, Mkdir: true, Fails: fails, IsDir: fails == syscall.EEXIST}
}

func missing(a file) file          { a.Fails = syscall.ENOENT; return a }
func folder(a file) file           { a.IsDir = true; return a }
func via(link string, a file) file { a.Via = []string{link}; return a }

func TestFilesOfTestsAndApps(t *testing.T) {
	const inHome, inSource, outside = decision.ReasonHome, decision.ReasonSource, decision.ReasonOutside
	for _, c := range []struct {
		name      string
		access    file
		test, app string
	}{
		{"write in the root", write(root + "/a/b"), allowed, allowed},
		{"write in a root with a longer name", write(root + "0/a"), outside, outside},
		{"read the checkout", read(checkout + "/go.mod"), allowed, allowed},
		{"rewrite a golden file", write(checkout + "/testdata/golden"), inSource, inSource},
		{"read a checkout with a longer name", read(checkout + "2/go.mod"), inHome, inHome},
		{"read the home", read(home + "/.aws/credentials"), inHome, inHome},
		{"read what the home lacks", missing(read(home + "/.aws/credentials")), inHome, inHome},
		{"remove what the home lacks", missing(write(home + "/.cache/app")), inHome, inHome},
		{"write in the account's home", write(account + "/.app"), inHome, inHome},
		{"list the home", folder(read(home)), inHome, inHome},
		{"list a folder above the checkout", folder(read(home + "/src")), inHome, inHome},
		{"stat in the home", stat(home + "/.ssh"), inHome, quiet},
		{"stat what the home lacks", missing(stat(home + "/.aws")), inHome, quiet},
		{"stat a folder above the checkout", stat(home + "/src"), allowed, allowed},
		{"stat outside the home", stat("/srv/data"), allowed, allowed},
		{"look along PATH in the home", missing(stat(home + "/bin/docker")), allowed, allowed},
		{"read a file on PATH in the home", read(home + "/bin/deploy"), inHome, inHome},
		{"stat below a folder of PATH", stat(home + "/bin/private/key"), inHome, quiet},
		{"follow a dotfile's link out of the home", via(home+"/.zshrc", read("/usr/share/zshrc")), inHome, inHome},
		{"follow the checkout's link to a library", via(checkout+"/lib", read("/usr/lib/x")), allowed, allowed},
		{"follow the root's link into the home", via(root+"/link", write(home+"/notes.txt")), inHome, inHome},
		{"read a library", read("/usr/lib/libc.so.6"), allowed, allowed},
		{"write a library", write("/usr/lib/libc.so.6"), outside, outside},
		{"read the user database", read("/etc/passwd"), allowed, allowed},
		{"read the time zone through its link", via("/etc/localtime", read("/opt/zones/UTC")), allowed, allowed},
		{"read the machine's config", read("/etc/app.conf"), outside, allowed},
		{"read a user with a longer name", read(home + "2/notes"), outside, allowed},
		{"read a stranger's environment", read("/proc/1/environ"), outside, allowed},
		{"read its own environment", file{Op: decision.Read, Path: "/proc/7/environ", Inside: true}, allowed, allowed},
		{"write in /tmp", write("/tmp/x"), outside, outside},
		{"open /nonexistent", missing(read("/nonexistent")), quiet, allowed},
		{"write below /nonexistent", missing(write("/nonexistent/x")), quiet, quiet},
		{"open the folder above the root", folder(read("/tmp")), allowed, allowed},
		{"write to /dev/null", write("/dev/null"), allowed, allowed},
		{"remove /dev/null", file{Op: decision.Write, Path: "/dev/null"}, outside, outside},
		{"write to a disk", write("/dev/sda"), outside, outside},
		{"new shared memory", decision.FileAccess{Op: decision.Write, Path: "/dev/shm/x", Missing: true},
			outside, allowed},
		{"write another's shared memory", write("/dev/shm/PostgreSQL.1"), outside, outside},
		{"mkdir -p through the home", mkdir(home+"/src", syscall.EEXIST), quiet, quiet},
		{"mkdir -p of a config folder that exists", mkdir(home+"/.config", syscall.EEXIST), inHome, inHome},
		{"cache bytecode in the checkout", write(checkout + "/__pycache__/a.cpython-311.pyc.1"), quiet, quiet},
		{"write something else in that cache", write(checkout + "/__pycache__/notes"), inSource, inSource},
		{"refresh the font cache", write("/var/cache/fontconfig/4c59-le64.cache-8.TMP-x"), quiet, quiet},
		{"write something else there", write("/var/cache/fontconfig/notes"), outside, outside},
		{"cache bytecode in the home", mkdir(home+"/tools/__pycache__", 0), inHome, inHome},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.test, outcome(testPolicy().File(c.access)), "for a test")
			assert.Equal(t, c.app, outcome(appPolicy().File(c.access)), "for an app")
		})
	}
}

func TestFileExceptionsReachNoFurtherThanTheySay(t *testing.T) {
	p := testPolicy()
	p.Grant = decision.Rules{Read: []string{home + "/.fonts", home + "/.cargo", "/home"},
		Write: []string{home + "/.cache/app", "/var"}}
	p.Ignore.Read, p.Ignore.Write = []string{home + "/.netrc"}, []string{home + "/.history", home + "/.config/app"}
	p.Hidden = []string{home + "/.cargo/credentials.toml", home + "/go.work"}
	for name, c := range map[string]struct {
		access file
		want   string
	}{
		"read what may be read":               {read(home + "/.fonts/a.ttf"), allowed},
		"write what may only be read":         {write(home + "/.fonts/a.ttf"), decision.ReasonHome},
		"read what may be written":            {read(home + "/.cache/app/x"), allowed},
		"write beside what may be written":    {write(home + "/.cache/app2"), decision.ReasonHome},
		"make its missing parent":             {mkdir(home+"/.cache", 0), allowed},
		"remove its parent":                   {write(home + "/.cache"), decision.ReasonHome},
		"read a home through a grant above":   {read(home + "/.ssh/key"), decision.ReasonHome},
		"write a home through a grant above":  {write(account + "/x"), decision.ReasonHome},
		"write beside that home":              {write("/var/log/x"), allowed},
		"read what is ignored":                {read(home + "/.netrc"), quiet},
		"write what is ignored only for read": {write(home + "/.netrc"), decision.ReasonHome},
		"write what is ignored":               {write(home + "/.history"), quiet},
		"stat the parent of what is ignored":  {stat(home + "/.config"), quiet},
		"make that parent":                    {mkdir(home+"/.config", 0), quiet},
		"remove that parent":                  {write(home + "/.config"), decision.ReasonHome},
		"list that parent":                    {folder(read(home + "/.config")), decision.ReasonHome},
		"read a toolchain's credentials":      {read(home + "/.cargo/credentials.toml"), quiet},
		"look for a project file above":       {stat(home + "/go.work"), quiet},
		"write that project file":             {write(home + "/go.work"), decision.ReasonHome},
	} {
		assert.Equal(t, c.want, outcome(p.File(c.access)), name)
	}
}

func TestAQuietRefusalGivesTheErrorThatWasDue(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.ENOENT, syscall.ENOTDIR, syscall.EISDIR, syscall.EROFS} {
		assert.Equal(t, decision.Verdict{Errno: errno},
			testPolicy().File(file{Op: decision.Write, Path: "/srv/x", Fails: errno}))
	}
}

func anyFile(t *rapid.T, starts ...string) file {
	elements := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "src", "app", "bin", "tmp", "dev", "null",
		"__pycache__", "a.pyc", "a b"}), 0, 3)
	a := file{
		Op: rapid.SampledFrom([]decision.Op{decision.Read, decision.Write, decision.Stat}).Draw(t, "op"),
		Path: path.Join(append([]string{rapid.SampledFrom(starts).Draw(t, "start")},
			elements.Draw(t, "elements")...)...),
		Fails: rapid.SampledFrom([]syscall.Errno{0, syscall.ENOENT, syscall.EEXIST, syscall.EACCES}).Draw(t, "fails"),
		IsDir: rapid.Bool().Draw(t, "dir"), Open: rapid.Bool().Draw(t, "open"),
	}
	a.Mkdir = a.Op == decision.Write && !a.Open && rapid.Bool().Draw(t, "mkdir")
	return a
}

func TestEveryAccessToAPrivateFolderIsAViolation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := anyFile(t, home+"/.config", home+"/src/other", account+"/.ssh")
		require.Equal(t, decision.ReasonHome, outcome(testPolicy().File(a)))
	})
}

func TestNothingOutsideTheRootIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := anyFile(t, home, checkout, root, root+"x", "/usr", "/tmp", "/etc")
		a.Op = decision.Write
		for _, p := range []*decision.Policy{testPolicy(), appPolicy()} {
			require.Equal(t, strings.HasPrefix(a.Path+"/", root+"/"), p.File(a).Errno == 0)
		}
	})
}

// The monitor relies on this to leave those facts out until it needs them.
func TestLaterFactsOnlySoftenAFileVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := anyFile(t, "/", home, checkout, root, "/usr", "/etc")
		bare := a
		bare.Fails, bare.IsDir = 0, false
		if p := testPolicy(); p.File(bare).Reason == "" {
			require.Empty(t, p.File(a).Reason)
		}
	})
}

func TestAllowingARefusedPathPermitsItAndIgnoringItDoesNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := anyFile(t, "/", home, checkout, "/etc")
		if testPolicy().File(a).Reason == "" {
			return
		}
		rules := decision.Rules{Read: []string{a.Path}}
		if a.Op == decision.Write {
			rules = decision.Rules{Write: []string{a.Path}}
		}
		allowing, ignoring := testPolicy(), testPolicy()
		allowing.Grant, ignoring.Ignore = rules, rules
		require.Equal(t, allowed, outcome(allowing.File(a)))
		require.Equal(t, quiet, outcome(ignoring.File(a)))
	})
}

func TestOnlyTheHomesOwnGrantsAndToolchainsHoldThroughALinkInIt(t *testing.T) {
	const link, inHome = home + "/.config/app/link", decision.ReasonHome
	p := testPolicy()
	p.Wider.Checkouts = []string{checkout}
	p.Allow = decision.Rules{
		Read: []string{"/etc", "/opt/go", checkout, home + "/dotfiles"}, Write: []string{checkout + "/out"},
		List: []string{"/srv"}, Create: []string{"/mnt"},
	}
	p.Grant = p.Allow
	p.Grant.Read = append([]string{"/opt/go"}, p.Allow.Read...) // a toolchain's
	for name, c := range map[string]struct {
		access file
		want   string
	}{
		"allowed outside":         {read("/etc/app.conf"), inHome},
		"allowed in the checkout": {read(checkout + "/go.mod"), inHome},
		"writable":                {write(checkout + "/out/a"), inHome},
		"listable":                {folder(read("/srv")), inHome},
		"open to new files":       {read("/mnt/a"), inHome},
		"the checkout's top":      {stat(checkout), inHome},
		"above the checkout":      {stat(home + "/src"), inHome},
		"above the root":          {folder(read("/tmp")), inHome},
		"a folder of PATH":        {stat("/usr/bin"), inHome},
		"allowed in the home":     {read(home + "/dotfiles/gitconfig"), allowed},
		"also a toolchain's":      {read("/opt/go/VERSION"), allowed},
	} {
		for _, p.Strictness = range []decision.Strictness{decision.Strict, decision.Standard} {
			assert.Equal(t, allowed, outcome(p.File(c.access)), "%s, directly, under %s", name, p.Strictness)
			if c.access.Op == decision.Stat && p.Strictness == decision.Standard {
				c.want = quiet
			}
			assert.Equal(t, c.want, outcome(p.File(via(link, c.access))), "%s, under %s", name, p.Strictness)
		}
	}
}
