//go:build amd64 || arm64

package seccomp

import (
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func openPath(t *testing.T, dir int, path string) int {
	fd, err := unix.Openat(dir, path, unix.O_PATH|unix.O_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

func TestAPathLeadsWhereTheKernelTakesIt(t *testing.T) {
	r := newRig(t, nil)
	own := openPath(t, unix.AT_FDCWD, r.own)
	t.Chdir(r.checkout)
	for link, target := range map[string]string{
		r.own + "/in": r.home, r.own + "/up": "..", r.own + "/loop": "loop", r.own + "/gone": "nothing",
		r.home + "/in": "app", r.checkout + "/up": "../../own/in", r.checkout + "/file": "old",
		r.dir + "/in": "/proc/self/fd/" + strconv.Itoa(own), r.home + "/up": "/proc/thread-self/cwd",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	elements := strings.Split("in,in,up,up,..,.,,own,home,app,file,secret,loop,gone", ",")
	c, random, compared := r.newCall(os.Getpid()), rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		name := []string{".", r.dir, "/proc/self/root" + r.own}[random.IntN(3)]
		for range 1 + random.IntN(4) {
			name += "/" + elements[random.IntN(len(elements))]
		}
		dir, noFollow := []int{unix.AT_FDCWD, own}[random.IntN(2)], unix.O_NOFOLLOW*random.IntN(2)
		route, err := c.resolve(dir, name, noFollow == 0)
		require.NoError(t, err)
		fd, err := unix.Openat(dir, name, unix.O_PATH|noFollow, 0)
		if err != nil {
			continue
		}
		want, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
		unix.Close(fd)
		require.NoError(t, err)
		require.Equal(t, want, route.Path, "%s from %d, flags %#x", name, dir, noFollow)
		compared++
	}
	assert.Greater(t, compared, 500)
}

func TestUnusualPathsAreJudgedOrFailAsInTheKernel(t *testing.T) {
	r := newRig(t, nil)
	var pipe [2]int
	require.NoError(t, unix.Pipe2(pipe[:], unix.O_CLOEXEC))
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	assert.Zero(t, r.ask(unix.SYS_OPENAT, 1<<20, "x", 0))
	assert.Zero(t, r.ask(unix.SYS_OPENAT, pipe[0], "x", 0))
	assert.Equal(t, unix.EFAULT, r.ask(unix.SYS_OPENAT, unix.AT_FDCWD, 8, 0))
	assert.Equal(t, unix.ENAMETOOLONG, r.open(strings.Repeat("a/", unix.PathMax), 0))
	assert.Zero(t, r.ask(unix.SYS_FCHMOD, pipe[0], 0o600))
	assert.Zero(t, r.open("", 0))
	assert.Empty(t, r.found())

	require.NoError(t, os.Symlink(r.home+"/new", r.own+"/dangling"))
	assert.Zero(t, r.ask(unix.SYS_UNLINKAT, unix.AT_FDCWD, r.own+"/dangling", 0))
	assert.Equal(t, unix.EACCES, r.open(r.own+"/dangling", unix.O_CREAT|unix.O_WRONLY))

	require.NoError(t, os.Mkdir(r.home+"/removed", 0o700))
	removed := openPath(t, unix.AT_FDCWD, r.home+"/removed")
	require.NoError(t, os.Remove(r.home+"/removed"))
	assert.Equal(t, unix.EACCES, r.ask(unix.SYS_OPENAT, removed, "../secret", 0))
	assert.Equal(t, []string{"write " + r.home + "/new: real home", "read " + r.home + "/secret: real home"}, r.found())
}

func TestAPathTooLongToSpellIsJudgedByTheDirectoryAbove(t *testing.T) {
	r := newRig(t, nil)
	for top, want := range map[string]unix.Errno{r.own: 0, r.home: unix.EACCES} {
		dir, name := openPath(t, unix.AT_FDCWD, top), strings.Repeat("d", 250)
		for range 20 {
			require.NoError(t, unix.Mkdirat(dir, name, 0o700))
			dir = openPath(t, dir, name)
		}
		assert.Equal(t, want, r.ask(unix.SYS_OPENAT, dir, "new", unix.O_CREAT|unix.O_WRONLY), top)
	}
	require.Len(t, r.heard, 1)
	assert.Equal(t, "real home", r.heard[0].Reason)
}
