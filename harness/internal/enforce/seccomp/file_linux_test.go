//go:build amd64 || arm64

package seccomp

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

func TestOpenFlagsDecideBetweenLookReadAndWrite(t *testing.T) {
	for flags, want := range map[int]guard.Op{
		unix.O_PATH | unix.O_WRONLY: guard.Stat, unix.O_RDONLY: guard.Read, unix.O_CREAT: guard.Read,
		unix.O_TRUNC: guard.Write, unix.O_RDWR: guard.Write, unix.O_CREAT | unix.O_EXCL: guard.Write,
	} {
		r := newRig(t, nil)
		assert.Equal(t, unix.EACCES, r.open(r.home+"/secret", flags))
		assert.Equal(t, []string{string(want) + " " + r.home + "/secret: real home"}, r.found())
	}
}

func TestAPermittedFileCallTakesNoLock(t *testing.T) {
	for _, change := range []func(*decision.Policy){nil, standard, app} {
		r := newRig(t, change)
		other := r.newCall(0)
		other.Lock() // a call that took it would hang
		assert.Zero(t, r.open(r.own+"/new", unix.O_CREAT|unix.O_WRONLY))
		assert.Zero(t, r.open(r.checkout+"/old", unix.O_RDONLY))
		assert.Zero(t, r.ask(unix.SYS_RENAMEAT, unix.AT_FDCWD, r.own+"/file", unix.AT_FDCWD, r.own+"/moved"))
		other.Done()
	}
}

func TestOnlyWhatTheRunCreatedInTheCheckoutMayBeChanged(t *testing.T) {
	records := t.TempDir()
	r := newRig(t, func(p *decision.Policy) { p.Strictness, p.CreatedRecords = guard.Standard, records })
	require.Zero(t, r.ask(unix.SYS_MKDIRAT, unix.AT_FDCWD, r.checkout+"/out"))
	writeFile(t, r.checkout+"/out/file")
	assert.Equal(t, []guard.Written{{Path: r.checkout + "/out"}}, withoutSites(r.Findings().Written))

	r.monitor = newMonitor(r.Config) // that of another package
	assert.Zero(t, r.open(r.checkout+"/out/file", unix.O_TRUNC))
	assert.Equal(t, unix.EACCES,
		r.ask(unix.SYS_RENAMEAT, unix.AT_FDCWD, r.checkout+"/out/file", unix.AT_FDCWD, r.checkout+"/old"))
	assert.Equal(t, []string{"write " + r.checkout + "/old: source tree"}, r.found())
}

func withoutSites(list []guard.Written) []guard.Written {
	for i := range list {
		list[i] = guard.Written{Path: list[i].Path}
	}
	return list
}

func TestAVerdictInTheCheckoutDoesNotDependOnWhereItLies(t *testing.T) {
	for _, strictness := range []guard.Strictness{guard.Strict, guard.Standard} {
		var outcomes [2][]string
		for i := range outcomes {
			r := newRig(t, func(p *decision.Policy) {
				p.Strictness, p.Sources, p.Homes = strictness, []string{p.Sources[0] + "/module"}, p.Homes[:i]
			})
			writeFile(t, r.checkout+"/module/old")
			require.NoError(t, os.Symlink("/usr", r.checkout+"/link"))
			for _, name := range []string{"module/no/file", "no/file", "module/old", "old", "link", "module"} {
				for _, flags := range []int{unix.O_PATH, unix.O_RDONLY, unix.O_WRONLY, unix.O_CREAT | unix.O_EXCL} {
					outcomes[i] = append(outcomes[i], fmt.Sprint(name, flags, r.open(r.checkout+"/"+name, flags)))
				}
			}
			for _, v := range r.Findings().Violations {
				outcomes[i] = append(outcomes[i], strings.TrimPrefix(v.Target, r.dir)+v.Reason)
			}
		}
		assert.Equal(t, outcomes[0], outcomes[1])
	}
}

func TestALinkInTheHomeCountsAsTheHomeWhereverItLeads(t *testing.T) {
	for _, change := range []func(*decision.Policy){nil, standard, app} {
		r := newRig(t, change)
		require.NoError(t, os.Symlink(r.checkout, r.home+"/config"))
		assert.Equal(t, unix.EACCES, r.open(r.home+"/config/old", unix.O_RDONLY))
		assert.Equal(t, unix.EACCES, r.open(r.home+"/config/new", unix.O_CREAT|unix.O_WRONLY))
		assert.Zero(t, r.open(r.checkout+"/old", unix.O_RDONLY))
		require.Len(t, r.heard, 2)
		assert.Contains(t, r.heard[0].Advice, r.home+"/config")
	}
	r := newRig(t, app)
	require.NoError(t, os.Symlink(r.dir+"/other", r.home+"/aws"))
	assert.Equal(t, unix.ENOENT, r.ask(unix.SYS_CHDIR, r.home+"/aws"))
	assert.Equal(t, unix.ENOENT, r.ask(unix.SYS_READLINKAT, unix.AT_FDCWD, r.home+"/aws"))
	assert.Empty(t, r.found())
}

func TestALearningRunNotesADirectoryInPlaceOfManyFilesAndStillBlocksHarm(t *testing.T) {
	const widenAfter = 8
	r := newRig(t, func(p *decision.Policy) { p.Learn = true })
	for i := range 3 * widenAfter {
		file := r.dir + "/other/" + strconv.Itoa(i)
		writeFile(t, file)
		assert.Zero(t, r.open(file, unix.O_RDONLY))
		assert.Zero(t, r.open(file, unix.O_RDONLY))
	}
	assert.Equal(t, unix.EACCES, r.open(r.home+"/secret", unix.O_RDONLY))

	noted := r.Findings().Noted
	require.Len(t, noted, widenAfter+1)
	assert.Equal(t, r.dir+"/other", noted[widenAfter].Target)
	assert.Equal(t, guard.Unlisted, noted[0].Class)
	assert.Equal(t, []string{"read " + r.home + "/secret: real home"}, r.found())
}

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

func TestTheDirectoryInWhichAGoTestBinaryStartsIsRecorded(t *testing.T) {
	r := newRig(t, standard)
	r.ask(unix.SYS_EXECVE, r.own+"/runner", 0, 0) // the first call starts the guarded program itself
	for _, c := range []struct {
		program string
		want    []string
	}{{"/tool", nil}, {"/app.test", []string{r.checkout}}} {
		require.NoError(t, os.WriteFile(r.own+c.program, nil, 0o755))
		t.Chdir(r.checkout)
		require.Zero(t, r.ask(unix.SYS_EXECVE, r.own+c.program, 0, 0))
		assert.Equal(t, c.want, r.Findings().GoTests)
	}
}
