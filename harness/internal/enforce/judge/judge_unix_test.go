//go:build unix

package judge

import (
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/backend"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/blame"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
	"github.com/scratchkit/scratchkit/harness/internal/files/fspath"
)

// fakeCaller is a test binary that is running TestOne, within the Go function in.
type fakeCaller struct{ in string }

func (fakeCaller) Fill(v *guard.Violation)         { v.Test = "TestOne" }
func (fakeCaller) Site() blame.Site                { return blame.Site{Test: "TestOne"} }
func (fakeCaller) Executable() string              { return "/build/app.test" }
func (fakeCaller) Args() []string                  { return nil }
func (c fakeCaller) InGoFunction(name string) bool { return name == c.in }
func (fakeCaller) InGoPackages(string) bool        { return false }
func (fakeCaller) Dying() bool                     { return false }

// A bench is a judge under Standard, with real files in a stand-in home. No process runs.
type bench struct {
	*Tree
	dir    string
	caller fakeCaller
}

func newBench(t *testing.T) *bench {
	dir := fspath.Resolve(t.TempDir())
	for _, file := range []string{"home/notes", "home/repo/golden", "home/cache/entry", "own/file", "db/data"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(dir+"/"+file), 0o700))
		require.NoError(t, os.WriteFile(dir+"/"+file, []byte("text"), 0o600))
	}
	require.NoError(t, os.Symlink(dir+"/home/notes", dir+"/own/link"))
	repo, cache := []string{dir + "/home/repo"}, []string{dir + "/home/cache"}
	policy := &decision.Policy{
		Test: true, Strictness: guard.Standard, Self: fakeCaller{}.Executable(),
		Homes: []string{dir + "/home"}, Own: []string{dir + "/own", dir + "/db"},
		Sources: repo, Wider: decision.Wider{Checkouts: repo}, Grant: guard.Rules{Write: cache}, AddOnly: cache,
		Peers: []int{15200}, PeerRoots: []string{dir + "/db"},
	}
	return &bench{Tree: NewTree(backend.Config{Policy: policy, OnViolation: func(guard.Violation) {}}), dir: dir}
}

func (b *bench) ask(question func(*Call) syscall.Errno) syscall.Errno {
	c := b.NewCall(b.caller)
	defer c.Done()
	return question(&c)
}

func (b *bench) file(path string, use Use) File {
	return File{Route: Walk(os.Getpid(), fspath.Abs(b.dir, path), false), Use: use}
}

func (b *bench) change(files ...File) syscall.Errno {
	return b.ask(func(c *Call) syscall.Errno { return c.Files(false, files...) })
}

func (b *bench) open(path string, flags uint32) syscall.Errno {
	given := OpenFlags{Flags: flags}
	use, follow := given.Use()
	file := File{Route: Walk(os.Getpid(), fspath.Abs(b.dir, path), follow), Use: use, Truncates: given.Truncates()}
	return b.ask(func(c *Call) syscall.Errno { return c.Files(true, file) })
}

func (b *bench) net(op guard.Op, address string, holder decision.Holder) syscall.Errno {
	a := decision.NetAccess{Op: op, Addr: netip.MustParseAddrPort(address)}
	socket := Socket{Holder: func(decision.NetAccess) decision.Holder { return holder }}
	return b.ask(func(c *Call) syscall.Errno { return c.Net(a, socket) })
}

// reasons ends the tree, and lists its violations.
func (b *bench) reasons() (list []string) {
	b.End()
	for _, v := range b.Findings().Violations {
		list = append(list, string(v.Op)+": "+v.Reason)
	}
	return list
}

func TestOpenFlagsGiveTheUse(t *testing.T) {
	for _, c := range []struct {
		flags  uint32
		use    Use
		follow bool
	}{
		{unix.O_RDONLY, Read, true},
		{unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Read, true},
		{unix.O_RDONLY | unix.O_NOFOLLOW, Read, false},
		{unix.O_RDONLY | unix.O_EXCL, Read, true},
		{unix.O_RDONLY | unix.O_TRUNC, Rewrite, true},
		{unix.O_WRONLY | unix.O_APPEND, Rewrite, true},
		{unix.O_RDWR, Rewrite, true},
		{unix.O_RDONLY | unix.O_CREAT, ReadOrCreate, true},
		{unix.O_RDONLY | unix.O_CREAT | unix.O_TRUNC, Write, true},
		{unix.O_WRONLY | unix.O_CREAT, Write, true},
		{unix.O_RDONLY | unix.O_CREAT | unix.O_EXCL, Create, false},
	} {
		use, follow := OpenFlags{Flags: c.flags}.Use()
		assert.Equal(t, []any{c.use, c.follow}, []any{use, follow}, "flags %#x", c.flags)
	}
}

func TestAnOpenIsJudgedByItsFlagsAndByWhatExists(t *testing.T) {
	const overwrite = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	for _, c := range []struct {
		name, path string
		flags      uint32
		errno      syscall.Errno
		reasons    []string
	}{
		{"the run's own file", "own/file", overwrite, 0, nil},
		{"a read in the home", "home/notes", unix.O_RDONLY, unix.EACCES, []string{"read: real home"}},
		{"a symlink to the home", "own/link", overwrite, unix.EACCES, []string{"write: real home"}},
		{"a symlink that is not followed", "own/link", overwrite | unix.O_NOFOLLOW, 0, nil},
		{"a read in the checkout", "home/repo/golden", unix.O_RDONLY, 0, nil},
		{"an old file in the checkout", "home/repo/golden", overwrite, unix.EACCES, []string{"write: source tree"}},
		{"a new file in the checkout", "home/repo/new", overwrite, 0, nil},
		{"a lock file that exists", "home/repo/golden", unix.O_RDONLY | unix.O_CREAT, 0, nil},
		{"a call that fails anyway", "home/repo/golden", overwrite | unix.O_EXCL, unix.EEXIST, nil},
		{"a new entry of the build cache", "home/cache/new", overwrite, 0, nil},
		{"an entry that go writes again", "home/cache/entry", unix.O_WRONLY | unix.O_CREAT, 0, nil},
		{"an entry that a test overwrites", "home/cache/entry", overwrite, unix.EACCES, nil},
	} {
		b := newBench(t)
		assert.Equal(t, c.errno, b.open(c.path, c.flags), c.name)
		assert.Equal(t, c.reasons, b.reasons(), c.name)
	}
}

func TestBothPathsOfARenameOrAHardLinkAreJudged(t *testing.T) {
	for _, c := range []struct {
		from, to       string
		fromUse, toUse Use
		errno          syscall.Errno
		reasons        []string
	}{
		{"own/file", "own/moved", Remove, Replace, 0, nil},
		{"own/file", "home/notes", Remove, Replace, unix.EACCES, []string{"write: real home"}},
		{"home/repo/golden", "own/moved", Remove, Replace, unix.EACCES, []string{"write: source tree"}},
		{"own/missing", "home/repo/golden", Remove, Replace, unix.ENOENT, nil},
		{"home/repo/golden", "own/hard", Share, Create, unix.EXDEV, nil},
		{"own/file", "home/cache/entry", Remove, Replace, unix.EACCES, nil},
		{"own/file", "home/cache/new", Remove, Replace, 0, nil},
	} {
		b := newBench(t)
		assert.Equal(t, c.errno, b.change(b.file(c.from, c.fromUse), b.file(c.to, c.toUse)), c)
		assert.Equal(t, c.reasons, b.reasons(), c)
	}
}

func TestAFileThatTheRunCreatedInTheCheckoutIsItsOwn(t *testing.T) {
	b := newBench(t)
	path := b.dir + "/home/repo/new"
	require.Zero(t, b.open(path, unix.O_WRONLY|unix.O_CREAT))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	assert.Zero(t, b.change(b.file(path, Remove)))
	assert.Equal(t, []guard.Written{{Path: path, Test: "TestOne"}}, b.Findings().Written)
	assert.True(t, b.Findings().External)
}

func TestAStatInTheHomeReadsAsMissingAndIsRecorded(t *testing.T) {
	b := newBench(t)
	assert.Equal(t, unix.ENOENT, b.change(b.file("home/notes", Look)))
	assert.Equal(t, []guard.Written{{Path: b.dir + "/home/notes", Test: "TestOne"}}, b.Findings().Looks)
	assert.Empty(t, b.reasons())
}

func TestMkdirAllIsReportedOnceForTheDirectoryThatItWants(t *testing.T) {
	b := newBench(t)
	b.caller.in = "os.MkdirAll"
	for _, file := range []File{b.file("home/a/b", Look), b.file("home/a", Look), b.file("home/a", MakeDir)} {
		assert.Equal(t, unix.EACCES, b.change(file))
	}
	require.Len(t, b.Findings().Violations, 1)
	assert.Equal(t, "write "+b.dir+"/home/a/b", b.Findings().Violations[0].What())
}

func TestADialIsJudgedByWhoListens(t *testing.T) {
	for _, c := range []struct {
		address string
		holder  decision.Holder
		errno   syscall.Errno
		reasons []string
	}{
		{"127.0.0.1:8000", decision.Tree, 0, nil},
		{"127.0.0.1:8000", decision.Closed, unix.ECONNREFUSED, nil},
		{"127.0.0.1:8000", decision.Stranger, unix.EACCES, []string{"connect: socket that someone else opened"}},
		{"127.0.0.1:8000", decision.Nobody, unix.ECONNREFUSED, []string{"connect: address that this run did not open"}},
		{"192.0.2.1:80", decision.Nobody, unix.EACCES, []string{"connect: remote address"}},
	} {
		b := newBench(t)
		assert.Equal(t, c.errno, b.net(guard.Connect, c.address, c.holder), c)
		assert.Equal(t, c.reasons, b.reasons(), c)
	}
}

func TestADialIsNoViolationIfTheTreeBindsTheAddressLater(t *testing.T) {
	b := newBench(t)
	assert.Equal(t, unix.ECONNREFUSED, b.net(guard.Connect, "127.0.0.1:8000", decision.Nobody))
	b.Sockets.Note(1, decision.NetAccess{Op: guard.Bind, Addr: netip.MustParseAddrPort("127.0.0.1:8000")})
	assert.Empty(t, b.reasons())
}

func TestTheUseOfAPeerIsRecordedAndLeavesTheRunCacheable(t *testing.T) {
	for name, c := range map[string]struct {
		call func(*bench) syscall.Errno
		used bool
	}{
		"a dial": {
			func(b *bench) syscall.Errno { return b.net(guard.Connect, "[::1]:15200", decision.Nobody) }, true,
		},
		"a write":   {func(b *bench) syscall.Errno { return b.open("db/data", unix.O_RDWR) }, true},
		"a read":    {func(b *bench) syscall.Errno { return b.open("db/data", unix.O_RDONLY) }, false},
		"elsewhere": {func(b *bench) syscall.Errno { return b.open("own/file", unix.O_RDWR) }, false},
	} {
		b := newBench(t)
		b.policy.Grant.Connect = []string{"localhost:*"}
		assert.Zero(t, c.call(b), name)
		assert.Equal(t, []bool{c.used, false}, []bool{b.Findings().UsedPeers, b.Findings().External}, name)
	}
}

func TestAProgramIsJudgedWithItsInterpreter(t *testing.T) {
	for interpreter, reason := range map[string]string{"own/file": "", "home/notes": guard.ReasonHome} {
		b := newBench(t)
		a := decision.ExecAccess{Path: b.dir + "/own/script", Args: []string{"script"}, From: guard.FromTests}
		errno := b.ask(func(c *Call) syscall.Errno {
			v := c.Program(&a, nil, func() []fspath.Route { return []fspath.Route{b.file(interpreter, Read).Route} })
			assert.Equal(t, reason, v.Reason, interpreter)
			return v.Errno
		})
		assert.Equal(t, reason != "", errno != 0, interpreter)
	}
}
