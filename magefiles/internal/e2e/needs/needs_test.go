//go:build integration && linux

// Package needs_test runs unit tests that need services.
package needs_test

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

const config = `
apps:
  db: {use: postgres}
  migrate: {kind: job, needs: [db], run: psql -v ON_ERROR_STOP=1 -f schema.sql, snapshot: true}
test:
  needs: [migrate]
  env: {DATABASE_URL: $DB_DSN}
`

const insertsTheSameKey = `pg.Query(t, "insert into notes values (1)")
	if rows := pg.Query(t, "select count(*) from notes"); rows != "1" {
		t.Fatal(rows, "rows")
	}`

// prepare makes a module whose tests need PostgreSQL with one table, and a package that never connects.
func prepare(t *testing.T, w *world.World) {
	t.Helper()
	service, _ := services.Lookup("postgres")
	if _, err := service.Spec("db").Software.Find(); err != nil {
		world.Skip(t, "%v", err)
	}
	world.Need(t, "psql")
	w.Copy("magefiles/internal/e2e/needs/testdata/pg.go.txt", "pg/pg.go")
	w.Files(map[string]string{
		"go.mod": "module example.com/app\n\ngo 1.24\n", "scratch.yaml": config,
		"schema.sql":        "create table notes (id int primary key);\n",
		"pure/pure_test.go": "package pure\n\nimport \"testing\"\n\nfunc TestPure(t *testing.T) {}\n",
	})
}

func addPackage(w *world.World, name, body string) {
	w.Write(name+"/a_test.go", fmt.Sprintf(`package p

import (
	"testing"

	"example.com/app/pg"
)

func TestNotes(t *testing.T) {
	%s
}
`, body))
}

func TestEachPackageHasACleanDatabaseAndItsPassDependsOnTheSnapshot(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w)
		packages := 3
		if world.Soak && w.UID != 0 {
			packages = 20
		}
		for i := range packages {
			addPackage(w, fmt.Sprint("p", i), insertsTheSameKey)
		}
		cached := func(r world.Result) int { return strings.Count(r.Stdout, "(cached)") }
		test := func() world.Result { return w.Scratch("test", "--", "-p=2", "./...") }
		assert.Equal(t, 0, cached(test().Expect(0, "db: boot")))
		assert.Equal(t, packages+1, cached(test().Expect(0).Lacks("db: boot")))

		w.Write("schema.sql", "create table notes (id int primary key); insert into notes values (1);\n")
		failed := test().Expect(1, "duplicate key", "the end of the logs of this package's apps")
		assert.Equal(t, 0, cached(failed))
		assert.Equal(t, packages, strings.Count(failed.Stdout, "STATEMENT:  insert into notes values (1)"),
			"each package shows the log of its own stack")
		assert.NotContains(t, failed.Stdout, "shut down\n", "and only that of the latest boot")
		w.AssertNothingLeft()
	})
}

func TestOnlyAPackageThatConnectedCostsAReset(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	w.Write("pure2/pure_test.go", w.Read("pure/pure_test.go"))
	addPackage(w, "p0", insertsTheSameKey)
	w.Scratch("test", "--", "-p=1", "-count=1", "./pure", "./pure2", "./p0").Expect(0).Lacks("reset")
	w.Scratch("test", "--", "-p=1", "-count=1", "./p0", "./pure").Expect(0, "reset").Lacks("test-needs:")
}

func TestAPassSaysThatNoTestUsedItsNeedsAlsoWhenItIsCached(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	const unused = "but no test connected to an app in test.needs"
	addPackage(w, "p0", "t.Skip()\n"+insertsTheSameKey)
	w.Scratch("test").Expect(0, unused, "Check that test.env")
	w.Scratch("test").Expect(0, unused, "p0\t(cached)")
	addPackage(w, "p0", insertsTheSameKey)
	w.Scratch("test").Expect(0).Lacks(unused)
	w.Scratch("test").Expect(0, "p0\t(cached)").Lacks(unused)
}

func TestAnEnvFileCannotLeadClientsAwayFromTheStack(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	w.Write(".env", "PGHOSTADDR=127.0.0.2\nPGSERVICE=mine\nPGPORT=1\nPGAPPNAME=from-the-file\n")
	w.Write("scratch.yaml", config+`  suites:
    sql: {needs: [db], env_file: .env, run: psql -XAtc "show application_name"}
`)
	w.Scratch("test", "sql").Expect(0, "from-the-file")
}

func TestAJobWithoutASnapshotRunsForEachPackageAndIsNeverCached(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	w.Write("scratch.yaml", strings.Replace(config, ", snapshot: true", "", 1))
	addPackage(w, "p0", insertsTheSameKey)
	addPackage(w, "p1", insertsTheSameKey)
	for range 2 {
		w.Scratch("test", "--", "-p=1", "./p0", "./p1").Expect(0, "give it `snapshot: true`").Lacks("(cached)")
	}

	w.Write("schema.sql", "create tabel notes;\n")
	w.Scratch("test").Expect(4, "migrate", `syntax error at or near "tabel"`)
	w.AssertNothingLeft()
}

func TestAnotherRunnerGetsTheStackAndAKilledRunLeavesNothing(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	w.Write("scratch.yaml", config+`  suites:
    sql:
      needs: [migrate]
      run: psql -v ON_ERROR_STOP=1 -c 'insert into notes values (1)'
`)
	for range 2 {
		w.Scratch("test", "sql").Expect(0, "INSERT 0 1")
	}

	addPackage(w, "p0", `pg.Query(t, "select 1"); println("connected"); pg.Query(t, "select pg_sleep(600)")`)
	run := w.Start(world.ScratchBin(t), "test", "--", "-v", "./p0")
	run.WaitFor("connected")
	run.Signal(syscall.SIGKILL)
	run.Wait()
	w.AssertNothingLeft()
}

func TestTheStacksAddressesAreRefusedWhereTheyCannotBeUsed(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	w.Write("scratch.yaml", config+"  allow: {connect: [\"127.0.0.1:$DB_PORT\"]}\n")
	w.Scratch("test").Expect(2, "remove the entry with $DB_PORT")
}

func TestTestsThatDialAFixedPortReachTheirOwnStackAndNotTheDevelopersServer(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	developers := w.Listen("tcp", "127.0.0.1:0").(*net.TCPListener)
	port := developers.Addr().(*net.TCPAddr).Port
	w.Write("scratch.yaml", strings.NewReplacer(
		"use: postgres", fmt.Sprintf("use: postgres, port: %d, password: test", port),
		"$DB_DSN", fmt.Sprintf(`"postgres://postgres:test@localhost:%d/postgres"`, port),
	).Replace(config))
	addPackage(w, "p0", insertsTheSameKey)
	addPackage(w, "p1", insertsTheSameKey)
	w.Scratch("test", "--", "-p=2", "./p0", "./p1").Expect(0).Lacks("(cached)")
	w.Scratch("test", "--", "-p=2", "./p0", "./p1").Expect(0, "p0\t(cached)", "p1\t(cached)")

	w.Env["SCRATCH_GUARD"] = "hook"
	w.Scratch("test", "--", "./p0").Expect(2, strconv.Itoa(port))

	// A connection would wait in the listener's queue.
	require.NoError(t, developers.SetDeadline(time.Now().Add(10*time.Millisecond)))
	_, err := developers.Accept()
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestNoPassIsReusedAfterARunThatWasKilledOrInWhichAnInputChanged(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	addPackage(w, "insert", insertsTheSameKey)
	addPackage(w, "wait", `pg.Query(t, "select 1"); println("connected")
	for pg.Query(t, "select pg_sleep(0.01); select pg_stat_file('`+w.Path("go-on")+`', true) is null") == "t" {
	}`)
	start := func(packages ...string) *world.Proc {
		run := w.Start(append([]string{world.ScratchBin(t), "test", "--", "-p=1", "-v"}, packages...)...)
		run.WaitFor("connected")
		return run
	}
	// The stack was never checked after its first package.
	run := start("./insert", "./wait")
	run.Signal(syscall.SIGKILL)
	run.Wait()
	w.Scratch("test", "--", "-v", "./insert").Expect(0).Lacks("(cached)")
	w.Scratch("test", "--", "-v", "./insert").Expect(0, "(cached)")

	good := w.Read("schema.sql")
	w.Write("schema.sql", "select;\n")
	run = start("./wait", "./insert")
	w.Write("schema.sql", good)
	w.Write("go-on", "")
	run.Wait().Expect(0)
	w.Write("schema.sql", "select;\n")
	w.Scratch("test", "--", "-v", "./insert").Expect(1, `relation "notes" does not exist`)
}
