//go:build integration && linux

// Package reset tests snapshots and resets through the scratch command.
package reset

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// stack is a database, a job that seeds it, and a server. Every command that a snapshot can skip adds a line to
// calls/log, in a given root.
const stack = `
x-calls: &calls {calls: $CALLS}
apps:
  db:
    init: sh init.sh
    run: testapp
    homes: *calls
    fixtures: {fixture: fixture}
    templates: {conf: conf}
    user: nobody
    DB_KEYS
  seed:
    kind: job
    needs: [db]
    run: sh seed.sh
    homes: *calls
    allow: {write: [$DB_ROOT]}
    pass: [ROWS]
    SEED_KEYS
  api:
    needs: [seed]
    run: testapp
    homes: {cache: shared}
    suite: {run: sh -eu suite.sh, isolate: false} # suites play the developer, who edits the checkout during a run
`

// suiteStart gives a suite its functions. reset prints the reply, and fails with the request.
const suiteStart = `
reset() { curl -sS --fail-with-body -X POST --unix-socket "$SCRATCH_CONTROL" http://scratch/reset; }
get() { curl -sS --fail --noproxy '*' "$1"; }
same() { [ "$1" = "$2" ] || { echo "line differs: '$1' is not '$2'"; exit 1; }; }
`

// setUp writes the stack with further keys, as in "snapshot: true", and a suite.
func setUp(t *testing.T, w *world.World, dbKeys, seedKeys, suite string) {
	world.Need(t, "curl")
	world.Program(t, "testdata/programs/testapp")
	w.Env["CALLS"] = w.Mkdir(w.Dir + "/calls")
	w.Run("sh", "-c", `touch "$CALLS/log"; chmod 666 "$CALLS/log"`).Expect(0)
	w.Files(map[string]string{
		"scratch.yaml": strings.NewReplacer("DB_KEYS", dbKeys, "SEED_KEYS", seedKeys).Replace(stack),
		"init.sh": `echo init >>"$FLEET_CALLS_DIR/log"; mkdir "$SCRATCH_ROOT/data"
			echo "$SCRATCH_ROOT" >"$SCRATCH_ROOT/data/where"`,
		"seed.sh":       `echo seed >>"$FLEET_CALLS_DIR/log"; cat db/*.sql >>"$DB_ROOT/data/rows"`,
		"db/1.sql":      "one",
		"fixture/note":  "note",
		"conf/sub/port": "$PORT",
	})
	writeSuite(w, suite)
}

func writeSuite(w *world.World, suite string) { w.Write("suite.sh", suiteStart+suite) }

// calls returns the commands that have run since it was last called.
func calls(w *world.World) string {
	defer w.Run("truncate", "-s0", w.Env["CALLS"]+"/log")
	return strings.Join(strings.Fields(w.Read(w.Env["CALLS"]+"/log")), " ")
}

// stored lists the files of snapshots whose names match a pattern.
func stored(t *testing.T, w *world.World, pattern string) []string {
	paths, err := filepath.Glob(w.Base + "/scratchkit-cache/*/snapshots/*+*/" + pattern)
	require.NoError(t, err)
	return paths
}

const withInputs = "snapshot: {inputs: [db/**]}"
