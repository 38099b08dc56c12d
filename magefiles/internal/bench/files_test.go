//go:build bench && linux

package bench

import (
	"os"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func init() { cases = append(cases, benchCase{"test-sqlite", testSQLite}) }

// testFiles measures a test that does nothing but file calls, each of which the guard must answer.
// The bare trap shows how much of the guard's cost is the kernel's.
func testFiles(b *bench) {
	const files = 20_000
	b.useDefaults()
	b.Copy("testdata/bench/files", ".")
	trap := world.Program(b.t, "testdata/bench/trap")
	for _, c := range []struct {
		test, work string
		goal       reach
	}{
		{"TestSerial", "`scratch test`, a test that creates and removes 20,000 files", atMost(1)},
		{"TestParallel", "`scratch test`, the same files split over 8 parallel tests", reach{}},
	} {
		underTrap := oneTest(c.test, "env", b.tmpfs(), "go", "test", "-exec", trap)
		trapped := b.number(b.Do(underTrap).Expect(0), `trapped=(\d+)`)
		require.GreaterOrEqual(b.t, int(trapped), 2*files, "the trap must stop each creation and each removal")
		got := b.inMemory(c.test, c.work, c.goal, b.timed(underTrap, "--- PASS: "+c.test))
		b.compare("the same", got[0], "that under a bare trap that judges nothing", got[3], reach{})
	}
}

func testSQLite(b *bench) {
	const module = "testdata/bench/sqlite"
	require.NoError(b.t, world.Host(world.Repo(module), nil, "go", "mod", "download"))
	b.useDefaults()
	b.Copy(module, ".")
	b.inMemory("TestCommits", "`scratch test`, a test of 500 SQLite commits", atMost(0.5))
}

// oneTest has the flag -v, with which go test shows that the test ran.
func oneTest(name string, start ...string) world.Cmd {
	return world.Cmd{Args: slices.Concat(start, []string{"-count=1", "-v", "-run=^" + name + "$", "."})}
}

// tmpfs returns the setting that gives plain go test the file system that guarded tests get.
func (b *bench) tmpfs() string {
	dir, err := os.MkdirTemp("/dev/shm", "bench")
	require.NoError(b.t, err)
	b.t.Cleanup(func() { require.NoError(b.t, os.RemoveAll(dir)) })
	return "TMPDIR=" + dir
}

// inMemory compares a guarded test with plain go test, on disk and in memory. It returns the samples of those three,
// and then of the others.
func (b *bench) inMemory(test, work string, goal reach, others ...contender) []samples {
	b.Scratch("doctor").Expect(0, "tests run in memory")
	passed := "--- PASS: " + test
	got := b.interleave(7, warm(append([]contender{
		b.timed(oneTest(test, "scratch", "test", "--"), passed, guarded),
		b.timed(oneTest(test, "go", "test"), passed),
		b.timed(oneTest(test, "env", b.tmpfs(), "go", "test"), passed),
	}, others...)...)...)
	b.compare(work, got[0], "`go test`", got[1], goal)
	b.compare("the same", got[0], "`go test` given the same tmpfs", got[2], reach{})
	return got
}
