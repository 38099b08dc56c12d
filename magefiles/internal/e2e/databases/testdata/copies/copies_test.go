// Package copies uses harnesstest.Shared and Database as a user's tests do.
package copies

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scratchkit/scratchkit/harness"
	"github.com/scratchkit/scratchkit/harness/harnesstest"
	"github.com/scratchkit/scratchkit/harness/services"
)

var victim = flag.String("victim", "", "a file in the home; it turns on the tests that must fail")

// seeded returns a PostgreSQL that a job has filled from seed.sql.
func seeded(t *testing.T) *harness.App {
	return harnesstest.Shared(t, harness.Spec{
		Name: "migrate", Kind: harness.Job, Needs: []harness.Spec{services.Postgres("db")},
		Run: []string{"psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "seed.sql", "$DB_DSN"},
	}).Need("db")
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func query(t *testing.T, dsn, sql string) string {
	t.Helper()
	return run(t, psql(), "-XAtq", "-c", sql, dsn)
}

// psql is the one beside the server, as Debian's wrapper is slow.
func psql() string {
	software := services.Postgres("db").Software
	software.Programs = []string{"psql", "postgres"}
	path, _ := software.Find()
	return path
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for " + what)
		}
	}
}

// connect holds a connection until the test ends.
func connect(t *testing.T, dsn string) {
	client := exec.Command(psql(), "-XAtq", dsn)
	input, err := client.StdinPipe()
	must(t, err)
	output, err := client.StdoutPipe()
	must(t, err)
	must(t, client.Start())
	t.Cleanup(func() { _, _ = input.Close(), client.Wait() })
	fmt.Fprintln(input, "begin; select 1;")
	_, err = output.Read(make([]byte, 1))
	must(t, err)
}

func parse(t *testing.T, dsn string) *url.URL {
	address, err := url.Parse(dsn)
	must(t, err)
	return address
}

const names = "select string_agg(name, ' ' order by id) from notes"

func TestACopyHasTheFirstDataThoughTheOriginalIsChangedAndInUse(t *testing.T) {
	db := seeded(t)
	query(t, db.DSN(), "delete from notes")
	connect(t, db.DSN())
	for i := range 6 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			dsn := harnesstest.Database(t, db)
			query(t, dsn, "insert into notes values (2, 'mine')")
			expect(t, query(t, dsn, names), "seeded mine")
		})
	}
}

func TestACopyHasTheSettingsAndGrantsOfTheOriginal(t *testing.T) {
	db := seeded(t)
	const settings = `select current_setting('work_mem'), pg_get_userbyid(datdba), datacl
		from pg_database where datname = current_database()`
	original := query(t, db.DSN(), settings)
	if !strings.Contains(original, "7MB|keeper|") || !strings.Contains(original, "reader=") {
		t.Fatal("the seed has not run: " + original)
	}
	expect(t, query(t, harnesstest.Database(t, db), settings), original)
}

func TestCopiesAreMadeThoughTransactionsAreReadOnly(t *testing.T) {
	db := harnesstest.Start(t, services.Postgres("cautious", "-c", "default_transaction_read_only=on"))
	expect(t, query(t, harnesstest.Database(t, db), "show transaction_read_only"), "on")
}

func TestACopyIsDroppedThoughAConnectionIsOpen(t *testing.T) {
	db := seeded(t)
	dsn, drop, err := db.Database(t.Context())
	must(t, err)
	connect(t, dsn)
	other := harnesstest.Database(t, db)
	count := "select count(*) from pg_database where '/' || datname = '" + parse(t, dsn).Path + "'"
	expect(t, query(t, other, count), "1")
	drop()
	eventually(t, "the drop", func() bool { return query(t, other, count) == "0" })
}

func TestCopiesAreStillMadeAfterATestHasEndedEveryConnection(t *testing.T) {
	db := seeded(t)
	query(t, harnesstest.Database(t, db), `select pg_terminate_backend(pid) from pg_stat_activity
		where backend_type = 'client backend' and pid <> pg_backend_pid()`)
	for range 6 {
		expect(t, query(t, harnesstest.Database(t, db), names), "seeded")
	}
}

func TestACopyOutlastsARestartAndAReset(t *testing.T) {
	db := seeded(t)
	dsn := harnesstest.Database(t, db)
	query(t, dsn, "insert into notes values (2, 'mine'); create role visitor")
	must(t, db.Restart(t.Context()))
	must(t, db.Reset(t.Context()))
	expect(t, query(t, dsn, names), "seeded mine")
	expect(t, query(t, harnesstest.Database(t, db), "select count(*) from pg_roles where rolname = 'visitor'"), "0")
}

func TestManyCopiesAtOnceAreSpreadOverServers(t *testing.T) {
	db, servers := seeded(t), map[string]bool{}
	for range 21 {
		servers[parse(t, harnesstest.Database(t, db)).Host] = true
	}
	expect(t, fmt.Sprint(len(servers)), "2")
}

func TestAnyOtherServiceGetsAServerForEachCopy(t *testing.T) {
	cache := harnesstest.Shared(t, services.Redis("cache"))
	redis := func(dsn string, args ...string) string {
		return run(t, append([]string{"redis-cli", "--no-auth-warning", "-u", dsn}, args...)...)
	}
	for _, dsn := range []string{cache.DSN(), harnesstest.Database(t, cache), harnesstest.Database(t, cache)} {
		expect(t, redis(dsn, "incr", "visits"), "1")
	}
}

func TestAccidentOnTheServerOfACopy(t *testing.T) {
	if *victim == "" {
		t.Skip("it needs -victim")
	}
	// The test ignores the error, so only the guard's report can fail it.
	_ = exec.Command(psql(), "-Xc", "copy notes to '"+*victim+"'", harnesstest.Database(t, seeded(t))).Run()
}

func TestAccidentThatCrashesTheServerOfACopy(t *testing.T) {
	if *victim == "" {
		t.Skip("it needs -victim")
	}
	db := harnesstest.Start(t, services.Postgres("crashing"))
	dsn := harnesstest.Database(t, db)
	connect(t, dsn)
	pid, err := strconv.Atoi(query(t, dsn, `select pid from pg_stat_activity
		where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()`))
	must(t, err)
	backend, err := os.FindProcess(pid)
	must(t, err)
	must(t, backend.Kill())
	eventually(t, "the report of the crash", func() bool { return db.Err() != nil })
}

func TestAccidentOfTwoSpecsWithOneName(t *testing.T) {
	if *victim == "" {
		t.Skip("it needs -victim")
	}
	harnesstest.Shared(t, services.Redis("cache"))
	harnesstest.Shared(t, services.Redis("cache", "--maxmemory", "1mb"))
}

func TestSharedReturnsOneAppForOneName(t *testing.T) {
	expect(t, seeded(t).Root(), seeded(t).Root())
	fmt.Println("root of db:", seeded(t).Root())
}
