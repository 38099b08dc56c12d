//go:build integration && linux

// Package databases_test checks that each test can have a copy of a service's database.
package databases_test

import (
	"encoding/json"
	"errors"
	"os"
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
  cache: {use: redis}
  migrate: {kind: job, needs: [db], run: psql -X -v ON_ERROR_STOP=1 -f seed.sql $DB_DSN, snapshot: true}
  all: {needs: [migrate, cache]}
`

const seed = `
create table notes (id int primary key, name text);
insert into notes values (1, 'seeded');
create role keeper;
create role reader;
alter database postgres owner to keeper;
alter database postgres set work_mem = '7MB';
grant create on database postgres to reader;
`

func prepare(t *testing.T, w *world.World) {
	t.Helper()
	if _, err := services.Postgres("db").Software.Find(); err != nil {
		world.Skip(t, "%v", err)
	}
	world.Need(t, "redis-cli")
	world.Need(t, "curl")
	w.Env["SCRATCH_GUARD"] = "kernel"
	if os.Geteuid() == 0 {
		w.StandInAccount()
		w.PrivateNetwork()
	}
	w.Files(map[string]string{"scratch.yaml": config, "seed.sql": seed})
}

const fixture = "magefiles/internal/e2e/databases/testdata/copies"

func userTests(t *testing.T) string {
	return world.Cached(t, "database-copies", func(dir string) error {
		return world.Host(world.Repo(fixture), nil, "go", "test", "-vet=off", "-c", "-o", dir+"/test")
	}) + "/test"
}

func TestGoTestsBootTheirOwnServiceAndLeaveNothing(t *testing.T) {
	t.Parallel()
	binary := userTests(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w)
		w.Run(binary, "-test.v").Expect(0, "--- PASS: TestAnyOtherServiceGetsAServerForEachCopy")
		world.Eventually(t, w.Left)
	})
}

func TestAViolationOrACrashOnTheServerOfACopyAndAClashOfNamesFailTheirTests(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	victim := w.Write(w.Home+"/notes.txt", "mine")
	w.Run(userTests(t), "-test.run=Accident", "-victim", victim).
		Expect(1, "--- FAIL: TestAccidentOnTheServerOfACopy", "notes.txt", `a different spec named "cache"`).
		Expect(1, "--- FAIL: TestAccidentThatCrashes", "died while it was in use", "terminated by signal 9")
	assert.Equal(t, "mine", w.Read(victim))
	world.Eventually(t, w.Left)
}

func TestTheOwnerOfADatabaseOwnsItsCopy(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"15", "18"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			w := world.Unprivileged(t)
			prepare(t, w)
			if _, err := services.Postgres("db").Software.FindVersion(version); err != nil {
				world.Skip(t, "%v", err)
			}
			w.Files(map[string]string{
				"scratch.yaml": "apps: {db: {use: postgres, database: My-Shop, username: shop, seed: [seed.sql], " +
					"version: " + version + "}}",
				"seed.sql": "create table notes as select 'seeded' as name",
			})
			const script = `psql -XAt "$(scratch database)" -c 'create table mine ()' -c 'select user, name from notes'`
			w.Scratch("run", "db", "--", "sh", "-c", script).Expect(0, "CREATE TABLE", "shop|seeded")
			w.AssertNothingLeft()
		})
	}
}

func TestARecycledCopyShowsNothingOfAnEarlierTest(t *testing.T) {
	t.Parallel()
	binary := userTests(t)
	check := func(t *testing.T, w *world.World, version, tablespace string) {
		prepare(t, w)
		if _, err := services.Postgres("db").Software.FindVersion(version); err != nil {
			world.Skip(t, "%v", err)
		}
		w.Run(binary, "-test.v", "-test.run=Recycled", "-version", version, "-tablespace", tablespace).
			Expect(0, "--- PASS: TestARecycled")
		world.Eventually(t, w.Left)
	}
	for _, version := range []string{"15", "18"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			world.Each(t, func(t *testing.T, w *world.World) { check(t, w, version, "pg_default") })
		})
	}
	t.Run("the server copies a second tablespace itself", func(t *testing.T) {
		t.Parallel()
		check(t, world.Unprivileged(t), "18", "elsewhere")
	})
}

func TestGoTestsInAGuardedSuiteUseTheServicesOfTheRun(t *testing.T) {
	t.Parallel()
	binary := userTests(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		prepare(t, w)
		const script = `"$0" -test.v -test.skip=Many >out && cat out && grep -qxF "root of db: $DB_ROOT" out`
		w.Scratch("run", "all", "--", "sh", "-c", script, binary).Expect(0, "no violation under the kernel guard")
		w.AssertNothingLeft()
	})
}

func TestUnitTestsUnderTheGuardBootTheirServicesOrUseThoseOfNeeds(t *testing.T) {
	t.Parallel()
	world.Slow(t)
	w := world.Unprivileged(t)
	prepare(t, w)
	w.RequireToolkit()
	w.Copy(fixture+"/copies_test.go", "copies_test.go")
	test := func() world.Result {
		r := w.Do(world.Cmd{
			Args:  []string{"scratch", "test", "--", "-v", "-run", "FirstData|OtherService|OneApp"},
			Limit: 5 * time.Minute,
		})
		w.AssertNothingLeft()
		return r.Expect(0, "isolation proven").Lacks("left running")
	}
	ofTheRun := "root of db: " + w.Base + "/db-"
	test().Lacks(ofTheRun)
	w.Write("scratch.yaml", config+"test: {needs: [migrate, cache]}\n")
	test().Expect(0, ofTheRun)
}

func TestALiveStackHandsOutCopies(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	w.Scratch("up", "all", "-d").Expect(0)
	assert.Len(t, w.Roots(), 4, "nothing more runs until a copy is asked for")
	w.Scratch("database", "migrate").Expect(2, "name one of these: db, cache")

	dsn := strings.TrimSpace(w.Scratch("database", "db").Expect(0).Stdout)
	reach := func(dsn string) world.Result { return w.Run("psql", "-XAtc", "table notes", dsn) }
	awaitGone := func(dsn string) {
		world.Eventually(t, func() error {
			if reach(dsn).Code == 0 {
				return errors.New("the copy is still there")
			}
			return nil
		})
	}
	reach(dsn).Expect(0, "1|seeded")
	servers := 0
	for _, p := range w.Processes() {
		if strings.Contains(p.Args, "redis-server") {
			servers++
		}
	}
	assert.Equal(t, 1, servers, "an app that cannot fill the database does not boot again")

	client := w.Start("sh", "-c", `eval "$(scratch env all)" &&
		exec curl -sSN --unix-socket "$SCRATCH_CONTROL" -X POST 'http://scratch/database?app=db&hold'`)
	client.WaitFor(`"}`)
	var held struct{ DSN string }
	require.NoError(t, json.Unmarshal([]byte(client.SoFar().Stdout), &held))
	reach(held.DSN).Expect(0, "1|seeded")
	client.Signal(syscall.SIGKILL)
	awaitGone(held.DSN)
	reach(dsn).Expect(0)

	w.Write("seed.sql", strings.Replace(seed, "seeded", "changed", 1))
	w.Scratch("reset").Expect(0)
	awaitGone(dsn)
	reach(strings.TrimSpace(w.Scratch("database", "db").Expect(0).Stdout)).Expect(0, "1|changed")
	w.Scratch("down").Expect(0)
	w.AssertNothingLeft()
}
