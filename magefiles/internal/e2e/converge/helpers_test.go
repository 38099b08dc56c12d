//go:build integration && linux

// Package converge tests how a live stack follows the edits of its checkout.
package converge

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// shop has a database that keeps its tables as files, a job that applies each migration once and a job that seeds,
// a built server, and one that is a script.
const shop = `apps:
  db: {run: testapp, snapshot: true}
  migrate: {kind: job, needs: [db], run: sh migrate.sh, snapshot: true}
  seed: {kind: job, needs: [migrate], run: sh seed.sh, snapshot: true}
  api: {needs: [seed], run: sh api.sh}
  web:
    needs: [api]
    build: cp web.sh $SCRATCH_BUILD/web
    run: $SCRATCH_BUILD/web
    env: {GREETING: hello}
    pass: [TOKEN]
    suites:
      version: test "$(testapp get /env/VERSION)" = 1
      greeting: test "$(testapp get /env/GREETING)" = hello
`

const migrate = `echo run >> $SCRATCH_ROOT/runs
for file in migrations/*; do
  table=$DB_ROOT/${file##*/}
  [ -e $table ] || { sh $file && SCRATCH_URL=$DB_URL testapp get /write?path=$table || exit 1; }
done
`

func program(version string) string { return "#!/bin/sh\nVERSION=" + version + " exec testapp\n" }

// each runs a test as root and as an unprivileged user, in a checkout of shop.
func each(t *testing.T, test func(*testing.T, *world.World)) {
	t.Helper()
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.ScratchBin(t)
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{
			"scratch.yaml": shop, "web.sh": program("1"), "api.sh": program("1"),
			"migrate.sh": migrate, "migrations/users": "true", "seed.sh": "echo run >> $SCRATCH_ROOT/runs",
		})
		test(t, w)
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

type app struct {
	Name, BaseURL, Root string
	Ports               map[string]int
	Needs               []app
}

// A stack holds the apps by name.
type stack map[string]app

// up starts the stack of web, or makes it converge.
func up(t *testing.T, w *world.World, texts ...string) stack {
	t.Helper()
	return parse(t, w.Scratch("up", "web", "-d", "--json").Expect(0, texts...).Stdout)
}

func parse(t *testing.T, line string) stack {
	t.Helper()
	var web app
	require.NoError(t, json.Unmarshal([]byte(line), &web), line)
	apps := stack{"web": web}
	for _, need := range web.Needs {
		apps[need.Name] = need
	}
	return apps
}

// runs counts the runs of a job since the last reset.
func (s stack) runs(w *world.World, job string) int {
	return strings.Count(w.Read(s[job].Root+"/runs"), "run")
}

// pids returns the process of each server.
func (s stack) pids(t *testing.T) map[string]string {
	t.Helper()
	pids := map[string]string{}
	for name, a := range s {
		if a.BaseURL != "" {
			pids[name] = a.get(t, "/pid")
		}
	}
	return pids
}

// restarted names the servers that have another process than before.
func (s stack) restarted(t *testing.T, before map[string]string) (names []string) {
	t.Helper()
	for name, pid := range s.pids(t) {
		if old, existed := before[name]; existed && pid != old {
			names = append(names, name)
		}
	}
	return names
}

func (a app) get(t *testing.T, path string) string {
	t.Helper()
	return world.Get(t, a.BaseURL+path)
}
