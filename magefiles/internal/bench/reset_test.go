//go:build bench && linux

package bench

import (
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// seededDatabase has three stacks. db stops as the service postgres does, and saving writes its data even for a reset.
// The root of large also has nine copies of a seeded database, which nothing changes.
const seededDatabase = `
apps:
  db: &db
    init: initdb -D $SCRATCH_ROOT/pg -U app -A trust --no-sync
    run: postgres -D $SCRATCH_ROOT/pg -h 127.0.0.1 -p $PORT -k "" -F
    ready: {log: ready to accept connections}
    stop: {signal: INT, reset: QUIT, grace: 1m}
  seed:
    kind: job
    needs: [db]
    run: psql -Xq -v ON_ERROR_STOP=1 -h 127.0.0.1 -p $DB_PORT -U app -d postgres -f seed.sql
    snapshot: true
    suite: "true"
  saving: {<<: *db, stop: {signal: INT, grace: 1m}}
  saving-seed:
    kind: job
    needs: [saving]
    run: psql -Xq -v ON_ERROR_STOP=1 -h 127.0.0.1 -p $SAVING_PORT -U app -d postgres -f seed.sql
    snapshot: true
  large:
    <<: *db
    init:
      - initdb -D $SCRATCH_ROOT/pg -U app -A trust --no-sync
      - cp -R $COPIES $SCRATCH_ROOT/copies
    pass: [COPIES]
  large-seed:
    kind: job
    needs: [large]
    run: psql -Xq -v ON_ERROR_STOP=1 -h 127.0.0.1 -p $LARGE_PORT -U app -d postgres -f seed.sql
    snapshot: true
`

const seedSQL = `
create table users (id serial primary key, email text unique, name text, note text, created timestamptz default now());
insert into users (email, name, note)
  select md5(n::text) || '@example.com', 'user ' || n, repeat(md5(n::text), 4) from generate_series(1, 200000) n;
vacuum analyze users;
`

// useDatabase moves the case to an unprivileged user, because a bare PostgreSQL refuses to run as root.
func (b *bench) useDatabase() {
	b.World = world.Unprivileged(b.t)
	b.Env["SCRATCH_GUARD"] = "kernel"
	if bins, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(bins) > 0 {
		b.Env["PATH"] = bins[len(bins)-1] + ":" + b.Env["PATH"]
	}
	b.need("initdb", "postgresql")
	b.Files(map[string]string{"scratch.yaml": seededDatabase, "seed.sql": seedSQL})
}

func resets(b *bench) {
	b.useDatabase()
	b.Env["COPIES"] = b.Tmp + "/copies"
	args := []string{world.Program(b.t, "testdata/bench/resets"), strconv.Itoa(b.count(21))}
	r := b.Do(world.Cmd{Args: args, Limit: 10 * time.Minute}).Expect(0)
	got := map[string]samples{}
	for _, line := range regexp.MustCompile(`(?m)^(\w+)=(\d+)$`).FindAllStringSubmatch(r.Stdout, -1) {
		nanoseconds, err := strconv.ParseFloat(line[2], 64)
		require.NoError(b.t, err)
		got[line[1]] = append(got[line[1]], nanoseconds/1e6)
	}
	b.compare("a reset of PostgreSQL with 200,000 rows", got["reset"], "a bare restart", got["restart"], atMost(1.5))
	b.compare("the same", got["reset"], "stop, `rm -rf`, `cp -a` and start", got["recopy"], atMost(0.5))
	b.compare("the same without `stop.reset`", got["saving"], "a bare restart", got["restart"], reach{})
	b.compare("what ten times the data, unchanged, adds to a reset", got["large"].minus(got["reset"]),
		"a walk of that root", got["walk"], atMost(1))
}

func init() { cases = append(cases, benchCase{"reset-stack", resetStack}) }

const servicesAndSeed = `
apps:
  db: {use: postgres}
  cache: {use: redis}
  seed: {kind: job, needs: [db, cache], run: psql -Xq -v ON_ERROR_STOP=1 -f seed.sql, snapshot: true}
`

// resetStack compares two commands on a live stack. Before each of them, a client changes a row and sets a key.
func resetStack(b *bench) {
	b.useDatabase()
	b.need("redis-server", "redis-server")
	b.UseDefaultBase()
	b.Write("scratch.yaml", servicesAndSeed)
	b.Scratch("up", "-d", "seed").Expect(0, guarded)
	defer func() { b.Scratch("down").Expect(0) }()
	const changed = "select count(*) from users where name = 'changed'"
	use := func(script string, texts ...string) {
		b.Scratch("exec", "seed", "--", "sh", "-euc", script).Expect(0, texts...)
	}
	afterUse := func(command, rowsLeft string) contender {
		return func(round int) float64 {
			use(`psql -Xqc "update users set name = 'changed' where id = 1"; redis-cli -p $CACHE_PORT set key 1`, "OK")
			defer use(`echo rows=$(psql -XAtc "`+changed+`")`, "rows="+rowsLeft)
			return b.timed(words(command))(round)
		}
	}
	got := b.interleave(21, warm(afterUse("scratch reset", "0"), afterUse("scratch restart db", "1"))...)
	b.compare("`scratch reset` of PostgreSQL, Redis and a seed job of 200,000 rows", got[0],
		"`scratch restart db`", got[1], atMost(1.5))
}

func snapshotRun(b *bench) {
	b.useDatabase()
	run := words("scratch run seed")
	first := func(round int) float64 {
		b.Scratch("sweep", "--all").Expect(0)
		return b.timed(run, guarded, "db: init")(round)
	}
	got := b.interleave(5, warm(first, b.timed(run, guarded, "db: restore"))...)
	b.compare("`scratch run` of that database, from its snapshot", got[1], "the first run", got[0], atMost(0.25))
}
