//go:build integration && linux

package converge

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func edit(w *world.World, from, to string) {
	w.Write("scratch.yaml", strings.Replace(w.Read("scratch.yaml"), from, to, 1))
}

func TestASuiteNeverRunsAgainstOldCodeOrConfig(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		s := up(t, w)
		before := s.pids(t)
		w.Write("README", "no app reads this")
		w.Write("api.sh", program("1"))
		w.Scratch("run", "web", "--reuse").Expect(0).Lacks("has changed")
		assert.Empty(t, s.restarted(t, before))

		w.Write("web.sh", program("2"))
		w.Scratch("run", "web:version", "--reuse").Expect(1, "its build has changed")
		edit(w, "GREETING: hello", "GREETING: bye")
		w.Scratch("run", "web:greeting", "--reuse").Expect(1, "the variable GREETING has changed")
		assert.Equal(t, []string{"web"}, s.restarted(t, before))

		before = s.pids(t)
		w.Write("api.sh", program("3"))
		assert.Equal(t, s, up(t, w, "api.sh has changed"), "the roots and ports stay")
		assert.Equal(t, []string{"api"}, s.restarted(t, before))
		assert.Equal(t, "3", s["api"].get(t, "/env/VERSION"))

		w.Env["TOKEN"] = "from another shell"
		up(t, w)
		assert.Equal(t, "from another shell", s["web"].get(t, "/env/TOKEN"))
	})
}

func TestANewMigrationRunsItsJobAgainAndKeepsTheData(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		up(t, w)
		w.Scratch("down").Expect(0)
		s := up(t, w) // the jobs' work now comes from the snapshot, which must know what each has read
		db, before := s["db"].Root, s.pids(t)
		w.Write(db+"/by-hand", "a row")
		w.Write("migrations/orders", "true")
		up(t, w, "migrations has changed, so it runs again")
		assert.FileExists(t, db+"/orders")
		assert.Equal(t, 1, s.runs(w, "seed"))
		assert.Empty(t, s.restarted(t, before))

		w.Write("migrations/items", "true")
		w.Scratch("restart", "web", "--build").Expect(0)
		assert.FileExists(t, db+"/items")
		assert.Equal(t, []string{"web"}, s.restarted(t, before))
		w.Scratch("run", "web", "--reuse").Expect(0)
		assert.Equal(t, 3, s.runs(w, "migrate"))
		assert.FileExists(t, db+"/by-hand", "two suites run without a reset between them")

		w.Write("migrations/stock", "echo bad SQL; false")
		w.Write("web.sh", program("2"))
		w.Scratch("up", "web", "-d").Expect(4, "bad SQL", "stopped for a change that failed")
		w.Scratch("run", "web", "--reuse").Expect(4, "bad SQL")
		w.Write("migrations/stock", "true")
		up(t, w)
		assert.Equal(t, "2", s["web"].get(t, "/env/VERSION"))
		assert.FileExists(t, db+"/by-hand")

		w.Write("migrations/taxes", "true")
		w.Write("web.sh", program("3"))
		w.Scratch("reset").Expect(0)
		assert.FileExists(t, db+"/taxes")
		assert.NoFileExists(t, db+"/by-hand")
		assert.Equal(t, "3", s["web"].get(t, "/env/VERSION"))
	})
}

func TestABrokenConfigOrBuildLeavesTheStackAsItWas(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		s := up(t, w)
		before, roots, leases := s.pids(t), w.Roots(), w.Leases()
		w.Write("api.sh", program("2"))
		grown := strings.Replace(shop, "needs: [api]", "needs: [api, cache]\n    ports: [admin]", 1) +
			"  cache: {run: testapp}\n"
		for config, code := range map[string]int{
			"apps: [":                                2,
			"apps: {}":                               2,
			strings.Replace(grown, "hello", "$X", 1): 2,
			strings.Replace(grown, "cp ", "rm ", 1):  4,
			strings.Replace(grown, "pass: [TOKEN]", "dir: missing", 1): 2,
			strings.Replace(grown, "sh api.sh", "typo api.sh", 1):      4,
			strings.Replace(grown, "BUILD/web", "BUILD/typo", 1):       4,
		} {
			w.Write("scratch.yaml", config)
			w.Write("web.sh", program("2"))
			w.Scratch("up", "web", "-d").Expect(code)
			w.Scratch("reset").Expect(code)
			w.Scratch("status").Expect(0)
			assert.Equal(t, before, s.pids(t))
			assert.Equal(t, roots, w.Roots())
			assert.Equal(t, leases, w.Leases())
		}
		w.Scratch("logs").Expect(0).Lacks("rm: ")
		w.Scratch("restart", "web").Expect(0)
		assert.Equal(t, "1", s["web"].get(t, "/env/VERSION"))
	})
}

func TestAppsAreAddedAndRemovedAndKeepTheirDataUntilAReset(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		up(t, w)
		grown := strings.Replace(shop, "[api]", "[api, cache, fill]", 1) +
			"  cache: {run: testapp}\n  fill: {kind: job, needs: [cache], run: sh seed.sh}\n"
		w.Write("scratch.yaml", grown)
		s := up(t, w)
		assert.Equal(t, s["cache"].BaseURL, s["web"].get(t, "/env/CACHE_URL"))
		assert.Equal(t, 1, s.runs(w, "seed"), "a job does not run again for a new address")
		w.Write(s["cache"].Root+"/by-hand", "a row")

		w.Write("scratch.yaml", shop)
		assert.NotContains(t, up(t, w, "no longer part of the stack"), "cache")
		assert.Len(t, w.Leases(), 3)
		assert.Empty(t, s["web"].get(t, "/env/CACHE_URL"))
		w.Scratch("restart", "cache").Expect(2, "no live stack")

		w.Write("scratch.yaml", grown)
		assert.Equal(t, "a row", up(t, w)["cache"].get(t, "/file/by-hand"))
		assert.Equal(t, 1, s.runs(w, "fill"), "its work is still in the data")
		w.Scratch("restart", "cache").Expect(0)

		w.Write("scratch.yaml", shop)
		w.Scratch("reset").Expect(0)
		assert.NoDirExists(t, s["cache"].Root)
		for _, config := range []string{grown, shop} { // down must remove the root too
			w.Write("scratch.yaml", config)
			up(t, w)
		}
	})
}

func TestWhatHasGoneIntoTheDataChangesOnlyWithAReset(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"rows": "1", "schema": "1", "conf": "1 $PORT", "scratch.yaml": `apps:
  web:
    run: testapp
    init: cp schema $SCRATCH_ROOT/schema
    fixtures: {rows: rows}
    templates: {conf: conf}
`})
		s := up(t, w)
		web := s["web"]
		for _, file := range []string{"rows", "schema"} {
			before := s.pids(t)
			w.Write(web.Root+"/by-hand", "a row")
			w.Write(file, "2")
			w.Scratch("up", "web", "-d").Expect(2, file+" has changed, and only a reset")
			w.Scratch("run", "web", "--reuse", "--", "true").Expect(2, "only a reset")
			assert.Empty(t, s.restarted(t, before))
			assert.FileExists(t, web.Root+"/by-hand")
			w.Scratch("reset").Expect(0)
			assert.Equal(t, "2", web.get(t, "/file/"+file))
			up(t, w)
		}
		w.Write(web.Root+"/by-hand", "a row")
		w.Write("conf", "2")
		up(t, w, "templates.conf has changed")
		assert.Equal(t, "2", web.get(t, "/file/conf"))
		assert.FileExists(t, web.Root+"/by-hand")
	})
}

func TestUpStartsWhatIsDownAndReuseLeavesItStopped(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		s := up(t, w)
		w.Scratch("stop", "db").Expect(0)
		w.Scratch("run", "api", "--reuse", "--", "sh", "-c", "! SCRATCH_URL=$DB_URL testapp get /pid").
			Expect(0, "stays stopped")
		w.Write("web.sh", program("4"))
		w.Scratch("run", "web:greeting", "--reuse").Expect(0, "its build has changed", "stays stopped")
		w.Write("migrations/orders", "true")
		w.Scratch("run", "web", "--reuse").Expect(2, "run scratch start db", "stays as it was")
		w.Scratch("up", "db", "-d", "--json").Expect(0, s["db"].Root) // and no second stack
		assert.FileExists(t, s["db"].Root+"/orders")
		w.Scratch("run", "api", "--reuse", "--", "sh", "-c", "testapp get /exit; exec sleep 3600").Expect(4)
		up(t, w, "it has crashed")
		assert.Len(t, s.pids(t), 3)

		w.Write("web.sh", program("2"))
		joined := w.Start("scratch", "up", "web")
		joined.WaitFor("web | testapp listening")
		assert.Equal(t, "2", s["web"].get(t, "/env/VERSION"))
		joined.Signal(syscall.SIGINT)
		joined.Wait()
		assert.Len(t, s.pids(t), 3, "the detached stack outlasts the command")
	})
}

func TestWithoutARecordOfReadsAnyEditCounts(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Env["SCRATCH_GUARD"] = "env"
		w.Write("scratch.yaml", "apps: {web: {run: sh web.sh}}")
		s := up(t, w)
		before := s.pids(t)
		assert.Empty(t, up(t, w).restarted(t, before))
		w.Write("web.sh", program("2"))
		up(t, w, "a file of the checkout has changed")
		assert.Equal(t, "2", s["web"].get(t, "/env/VERSION"))
	})
}

func TestAResetUndoesAWriteToTheBuildsOutput(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		// In a run the stack does not build again for a reset.
		w.Write("suite.sh", `set -e
for name in web new; do
  testapp get /write?path=$SCRATCH_BUILD/$name; grep -q written $SCRATCH_BUILD/$name
  scratch reset
  test "$(ls $SCRATCH_BUILD)" = web; cmp web.sh $SCRATCH_BUILD/web
done`)
		edit(w, "    suites:", "    suite: sh suite.sh\n    suites:")
		w.Scratch("run", "web").Expect(0)
		w.Scratch("up", "web", "-d").Expect(0)
		w.Scratch("run", "web", "--reuse").Expect(0)
	})
}

func TestAppsWithTheSameBuildShareIt(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Write("build.sh", `echo "$FLAVOUR" >> ../builds
printf '#!/bin/sh\nBUILT=%s exec "$@"' "$FLAVOUR" > $SCRATCH_BUILD/app
chmod +x $SCRATCH_BUILD/app`)
		w.Write("scratch.yaml", `apps:
  migrate: {kind: job, build: sh build.sh, run: $SCRATCH_BUILD/app true}
  api: {build: sh build.sh, run: $SCRATCH_BUILD/app testapp, env: {FLAVOUR: plain}}
  web: {needs: [migrate, api], build: sh build.sh, run: $SCRATCH_BUILD/app testapp, env: {FLAVOUR: plain, A: b}}
`)
		s := up(t, w)
		assert.Equal(t, "plain\n", w.Read("../builds"))
		require.NoError(t, os.Remove(w.Path("../builds")))
		edit(w, "plain", "spicy")
		up(t, w)
		assert.ElementsMatch(t, []string{"plain", "spicy"}, strings.Fields(w.Read("../builds")))
		assert.Equal(t, "spicy plain", s["api"].get(t, "/env/BUILT")+" "+s["web"].get(t, "/env/BUILT"))
	})
}

func TestGoRunRestartsOnlyForThePackagesThatItCompiles(t *testing.T) {
	world.Slow(t)
	each(t, func(_ *testing.T, w *world.World) {
		const main = "package main\n\nimport \"example.com/shop/text\"\n\nfunc main() { println(text.Hello) }\n"
		w.Files(map[string]string{
			"go.mod": "module example.com/shop\n\ngo 1.24\n", "cmd/greet/main.go": main,
			"text/text.go": "package text\n\nconst Hello = \"first\"\n", "other/other.go": "package other\n",
			"scratch.yaml": "apps: {web: {kind: job, run: go run ./cmd/greet, toolchains: [go], ready: {timeout: 5m}}}",
		})
		w.Scratch("up", "web", "-d").Expect(0)
		w.Write("other/other.go", "package other // which nothing imports\n")
		w.Scratch("up", "web", "-d").Expect(0).Lacks("has changed")
		w.Write("text/text.go", "package text\n\nconst Hello = \"second\"\n")
		w.Scratch("up", "web", "-d").Expect(0, "text.go has changed")
		w.Scratch("logs").Expect(0, "web | second")
	})
}

func TestAServiceKeepsItsProcessAndItsRows(t *testing.T) {
	world.Slow(t)
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"seed.sql": "create table notes (text text);", "scratch.yaml": `apps:
  db: {use: postgres, database: shop, seed: [seed.sql]}
  web: {needs: [db], run: testapp}
`})
		sql := func(query string) string {
			return w.Scratch("exec", "db", "--", "psql", "-XAtc", query).Expect(0).Stdout
		}
		const state = "select pg_postmaster_start_time(), count(*) from notes"
		up(t, w)
		sql("insert into notes values ('by hand')")
		before := sql(state)
		w.Scratch("sweep", "--all").Expect(0)
		edit(w, "  web: {needs: [db]", "  cache: {use: redis}\n  web: {needs: [db, cache]")
		w.Env["PATH"] += ":/another/shell"
		assert.Contains(t, up(t, w), "cache")
		assert.Equal(t, before, sql(state))

		edit(w, "database: shop", "database: store, password: known")
		w.Scratch("up", "web", "-d").Expect(2, "its database has changed, and only a reset")
		assert.Equal(t, before, sql(state))
		w.Scratch("reset").Expect(0)
		assert.Equal(t, "store|0\n", sql("select current_database(), count(*) from notes"))
	})
}
