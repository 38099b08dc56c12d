//go:build bench && linux

package bench

import (
	"os"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func init() {
	cases = append(cases,
		benchCase{"database-tables", func(b *bench) { databaseForEachTest(b, "30 tables", 1) }},
		benchCase{"database-rows", func(b *bench) { databaseForEachTest(b, "200,000 rows", 200_000) }},
	)
}

// databaseForEachTest compares harnesstest.Database with pgtestdb, and with a transaction that is rolled back.
func databaseForEachTest(b *bench, data string, rows int) {
	binary := world.Cached(b.t, "bench-databases", func(dir string) error {
		module := world.Repo("testdata/bench/databases")
		return world.Host(module, nil, "go", "test", "-vet=off", "-c", "-o", dir+"/test")
	}) + "/test"
	// pgtestdb is not this project's code, so it gets neither root nor the machine's network and sockets.
	b.World = world.Unprivileged(b.t)
	b.Env["SCRATCH_GUARD"] = "kernel"
	if os.Geteuid() == 0 {
		b.StandInAccount()
		b.PrivateNetwork()
		b.Mount("none", "/run", "tmpfs", 0, "mode=755")
	}
	memory, err := os.MkdirTemp("/dev/shm", "bench")
	require.NoError(b.t, err)
	b.t.Cleanup(func() { require.NoError(b.t, os.RemoveAll(memory)) })
	require.NoError(b.t, os.Chown(memory, b.UID, -1))
	inMemory := "SCRATCH_BASE=" + memory

	run := func(test string, env ...string) world.Result {
		args := []string{binary, "-test.run=^" + test + "$", "-test.parallel=8", "-rows=" + strconv.Itoa(rows)}
		defer world.Eventually(b.t, b.Left) // a shared app stops after its process
		return b.Do(world.Cmd{Args: args, Env: env, Limit: 5 * time.Minute}).Expect(0)
	}
	timeOf := func(test string, env ...string) contender {
		return func(int) float64 { return b.reading(run(test, env...), "time") }
	}
	got := b.interleave(3, timeOf("TestDatabase"), timeOf("TestDatabase", inMemory), timeOf("TestPgtestdb", inMemory))
	b.compare("200 tests, 8 at once, each with a copy of "+data, got[0], "pgtestdb on tmpfs", got[2], atMost(0.5))
	b.compare("the same, with the base on tmpfs", got[1], "pgtestdb on tmpfs", got[2], atMost(0.5))

	wait := run("TestWait")
	b.compare("one test's wait for its copy, with two writes", samples{b.reading(wait, "copy")},
		"connect and roll back", samples{b.reading(wait, "rollback")}, atMost(2))
}
