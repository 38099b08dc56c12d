// Package databases times a database for each test. It is a module of its own, which keeps pgtestdb and the SQL driver
// out of the toolkit's go.mod. Each test prints its readings as NAME=NANOSECONDS.
package databases

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/peterldowns/pgtestdb"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/harness/harnesstest"
	"github.com/scratchkit/scratchkit/harness/services"
)

var rows = flag.Int("rows", 1, "the rows in the first of the 30 tables")

func schema() string {
	return fmt.Sprintf(`do 'begin for i in 1..30 loop
		execute format(''create table t%%s (id bigint primary key, name text not null, made date default now())'', i);
	end loop; end';
	insert into t1 (id, name) select n, md5(n::text) from generate_series(1, %d) n`, *rows)
}

func migrated(t *testing.T) *harness.App {
	return harnesstest.Shared(t, harness.Spec{
		Name: "migrate", Kind: harness.Job, Needs: []harness.Spec{services.Postgres("db")},
		Snapshot: new(harness.Snapshot),
		Run:      []string{"psql", "-X", "-v", "ON_ERROR_STOP=1", "-c", schema(), "$DB_DSN"},
	}).Need("db")
}

func open(t *testing.T, dsn string) *sql.DB {
	db, err := sql.Open("pgx", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// write is the work of each test. Its insert fails in a database that another test has used.
func write(t *testing.T, exec func(string, ...any) (sql.Result, error)) {
	_, err := exec("insert into t2 (id, name) values (1, 'mine')")
	require.NoError(t, err)
	_, err = exec("update t1 set name = 'changed' where id = 1")
	require.NoError(t, err)
}

func twoHundred(t *testing.T, connect func(*testing.T) *sql.DB) {
	began := time.Now()
	t.Run("all", func(t *testing.T) {
		for i := range 200 {
			t.Run(strconv.Itoa(i), func(t *testing.T) {
				t.Parallel()
				write(t, connect(t).Exec)
			})
		}
	})
	fmt.Printf("time=%d\n", time.Since(began))
}

// TestDatabase includes the boot of the server that holds the copies.
func TestDatabase(t *testing.T) {
	db := migrated(t)
	twoHundred(t, func(t *testing.T) *sql.DB { return open(t, harnesstest.Database(t, db)) })
}

type migrator struct{}

func (migrator) Hash() (string, error) { return "schema", nil }

func (migrator) Migrate(ctx context.Context, db *sql.DB, _ pgtestdb.Config) error {
	_, err := db.ExecContext(ctx, schema())
	return err
}

// TestPgtestdb has a server with the settings of pgtestdb's docker-compose.yml, but with no guard, no password and no
// log of statements. SCRATCH_BASE must be on tmpfs. The time leaves out the boot and the making of the template.
func TestPgtestdb(t *testing.T) {
	spec := services.Postgres("peer", "-c", "fsync=off", "-c", "shared_buffers=1024MB", "-c", "synchronous_commit=off",
		"-c", "full_page_writes=off", "-c", "max_connections=1000")
	spec.Init = [][]string{{"initdb", "-D", "$SCRATCH_ROOT/data", "-U", "postgres", "-E", "UTF8", "--no-sync"}}
	spec.Guard, spec.Password = guard.Env, new("")
	config := pgtestdb.Config{
		DriverName: "pgx", Host: "127.0.0.1", Port: strconv.Itoa(harnesstest.Start(t, spec).Port()),
		User: "postgres", Database: "postgres", Options: "sslmode=disable",
	}
	connect := func(t *testing.T) *sql.DB { return pgtestdb.New(t, config, migrator{}) }
	t.Run("template", func(t *testing.T) { connect(t) })
	twoHundred(t, connect)
}

// TestWait times tests that come slowly enough for the pool, from their start until they have written.
func TestWait(t *testing.T) {
	db := migrated(t)
	kinds := []struct {
		name string
		work func(*testing.T)
	}{
		{"copy", func(t *testing.T) { write(t, open(t, harnesstest.Database(t, db)).Exec) }},
		{"rollback", func(t *testing.T) {
			tx, err := open(t, db.DSN()).Begin()
			require.NoError(t, err)
			write(t, tx.Exec)
			require.NoError(t, tx.Rollback())
		}},
	}
	took := map[string][]time.Duration{}
	for range 21 {
		for _, kind := range kinds {
			t.Run(kind.name, func(t *testing.T) {
				began := time.Now()
				kind.work(t)
				took[kind.name] = append(took[kind.name], time.Since(began))
				time.Sleep(150 * time.Millisecond) // the rest of the test, after which the next starts at once
			})
		}
	}
	for name, times := range took {
		slices.Sort(times)
		fmt.Printf("%s=%d\n", name, times[len(times)/2])
	}
}
