//go:build integration && linux

package services_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func needPostgres(t *testing.T, version string) {
	t.Helper()
	if _, err := services.Postgres("db").Software.FindVersion(version); err != nil {
		world.Skip(t, "%v", err)
	}
}

func query(w *world.World, sql string) world.Result {
	return w.Scratch("run", "svc", "--", "psql", "-XAtq", "-c", sql)
}

func TestVersionChoosesAPostgresWhoseSeededDatabaseBelongsToItsUser(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"15", "18"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			needPostgres(t, version)
			world.Each(t, func(t *testing.T, w *world.World) {
				prepare(t, w, "postgres")
				require.NoError(t, os.Chmod(w.Home, 0o700)) // nobody cannot read the seed
				w.Write("scratch.yaml", "apps:\n  svc: {use: postgres, database: Shop-1, username: clerk, "+
					"seed: [db/*.sql], version: "+version+"}\n")
				w.Write("db/1.sql", "create table notes (body text);")
				w.Write("db/2.sql", "insert into notes values ('seeded');")
				w.Write("check.sh", `psql -XAt "$SVC_DSN" -c "select current_setting('server_version_num')::int / 10000,
current_database(), user, current_setting('is_superuser'), pg_get_userbyid(datdba), body
from notes, pg_database where datname = current_database()"`)
				w.Scratch("run", "svc", "--", "sh", "check.sh").Expect(0, version+"|Shop-1|clerk|off|clerk|seeded\n")
				w.AssertNothingLeft()
			})
		})
	}
}

func TestASeedIsLoadedOnceUntilItsFilesChange(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w, "postgres")
	w.Write("scratch.yaml", "apps:\n  svc: {use: postgres, seed: [schema.sql, db/*.sql, db/a.sql]}\n")
	w.Write("schema.sql", "create table notes (id serial, body text, at timestamp default now());")
	insert := func(file, body string) { w.Write(file, "insert into notes (body) values ('"+body+"');") }
	notes := func() string {
		return query(w, "select string_agg(body, ' ' order by id), min(at) from notes").Expect(0).Stdout
	}
	insert("db/a.sql", "a")
	insert("db/c.sql", "c")
	first := notes()
	assert.Regexp(t, `^a c\|`, first)
	assert.Equal(t, first, notes(), "the second run starts from the snapshot")
	if world.Soak {
		insert("db/b.sql", "b")
		assert.Regexp(t, `^a b c\|`, notes())
		require.NoError(t, os.Remove(w.Path("db/c.sql")))
		assert.Regexp(t, `^a b\|`, notes())
	}
	w.Write("db/a.sql", "\ninsert into nowhere values (1);")
	query(w, "select 1").Expect(4, "the seed db/a.sql failed", `a.sql:2: ERROR:  relation "nowhere" does not exist`)
	require.NoError(t, os.Remove(w.Path("schema.sql")))
	query(w, "select 1").Expect(2, "scratch.yaml:2: svc: seed", "schema.sql matches no file")
	w.AssertNothingLeft()
}

func TestMySQLAndMariaDBTakeADatabaseAUserAndASeed(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	for _, name := range []string{"mariadb", "mysql"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			prepare(t, w, name)
			w.Env["TZ"] = "America/New_York"
			w.Write("scratch.yaml", "apps:\n  svc: {use: "+name+
				", database: shop, username: clerk, seed: seed.sql, pass: [TZ]}\n")
			w.Write("seed.sql", "create table items (name text); insert into items values ('é');")
			sql := func(text string) world.Result {
				return w.Scratch("exec", "svc", "--", name, "--no-defaults", "--default-character-set=utf8mb4", "-NB",
					"-u", "clerk", "shop", "-e", text)
			}
			assert.Regexp(t, `^clerk:\w+@tcp\(127.0.0.1:\d+\)/shop$`, up(w)["SVC_DSN"])
			sql("set time_zone = 'UTC'; select name, @@system_time_zone, @@max_connections from items").
				Expect(0, "é\tUTC\t200\n")
			assert.Equal(t, name == "mariadb", strings.Contains(sql("select version()").Expect(0).Stdout, "MariaDB"))
			sql("create user other").Expect(1, "Access denied")
			w.Scratch("down", "svc").Expect(0)
		})
	}
}

// A signal that reaches PostgreSQL's checkpointer makes version 18 panic while a transaction is open.
func TestPostgresStopsCleanlyWithAnOpenTransaction(t *testing.T) {
	t.Parallel()
	needPostgres(t, "18")
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w, "postgres")
		w.Write("scratch.yaml", "apps:\n  svc: {use: postgres, version: 18}\n")
		w.Write("restart.sh", `set -e
for i in 1 2 3 4 5; do
	psql -Xq -c begin -c 'create table open (n int)' -c '\! scratch restart'
done`)
		up(w)
		w.Run("sh", "-c", `eval "$(scratch env svc)" && sh restart.sh`).Expect(0)
		w.Scratch("exec", "svc", "--", "psql", "-XAtc", "select 'a prompt'").Expect(0, "a prompt\n")
		log := w.Scratch("logs", "svc").Expect(0).Lacks("PANIC", "recovery").Stdout
		assert.GreaterOrEqual(t, strings.Count(log, "database system is shut down"), 5)
		w.Scratch("down", "svc").Expect(0)
	})
}

func TestARestartKeepsTheDataOfASlowSaveOrFails(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w, "redis")
		const config = "apps:\n  svc: {use: redis, args: --rdb-key-save-delay 3500000, snapshot: false%s}\n"
		w.Write("scratch.yaml", fmt.Sprintf(config, ""))
		runSteps(w, "redis", "store", "restart", "stored")
		w.Write("scratch.yaml", fmt.Sprintf(config, ", stop: {grace: 200ms}"))
		w.Scratch("run", "svc", "--", "sh", "suite.sh", "redis", "store", "restart").
			Expect(4, "may have lost data; raise stop.grace")
	})
}

func TestEtcdTakesNoWriteFromAWebPage(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	w := world.Unprivileged(t)
	prepare(t, w, "etcd")
	// The key and the value are in base64: "note" and "kept".
	w.Write("post.sh", `curl -sS -H 'Origin: https://foreign.example' -H 'Content-Type: text/plain' \
	-d '{"key": "bm90ZQ==", "value": "a2VwdA=="}' $SVC_DSN/v3/kv/put
sh suite.sh etcd $1`)
	w.Scratch("run", "svc", "--", "sh", "post.sh", "gone").Expect(0, "all steps passed")
	w.Write("scratch.yaml", "apps:\n  svc: {use: etcd, args: --enable-grpc-gateway=true}\n")
	w.Scratch("run", "svc", "--", "sh", "post.sh", "stored").Expect(0, "all steps passed")
}
