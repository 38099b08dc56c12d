//go:build integration && linux

package reset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// dirtyAndReset changes every root, resets twice, and compares.
const dirtyAndReset = `
list() { (cd "$DB_ROOT"; find . -path ./.scratchkit -prune -o -printf '%p %y %m %u\n' | sort); }
before=$(list) pid=$(get $DB_URL/pid) cache=$(get $SCRATCH_URL/env/FLEET_CACHE_DIR)
same "$(get $DB_URL/file/conf/sub/port)" $DB_PORT
for round in 1 2; do
  printf two >$DB_ROOT/data/rows; rm -r $DB_ROOT/fixture $DB_ROOT/conf $DB_ROOT/home; ln -s ~ $DB_ROOT/conf
  mkdir -p $SCRATCH_ROOT/new/locked; chmod 0 $SCRATCH_ROOT/new; echo $round >>$cache/kept
  reset
  same "$(list)" "$before"
  same "$(get $DB_URL/file/data/rows) $(get $DB_URL/file/fixture/note)" "one note"
  same "$(get $DB_URL/file/data/where) $(get $DB_URL/file/conf/sub/port)" "$DB_ROOT $DB_PORT"
  same "$(get $SCRATCH_URL/root)" $SCRATCH_ROOT
  test ! -e $SCRATCH_ROOT/new
  test "$(get $DB_URL/pid)" != "$pid"
done
same "$(tail -n2 $cache/kept | xargs)" "1 2"
`

func TestAResetPutsEveryRootBack(t *testing.T) {
	for name, c := range map[string]struct{ db, seed, first, later string }{
		"without a snapshot": {first: "init seed init seed init seed"},
		"below the job":      {db: "snapshot: true", first: "init seed seed seed"},
		"with the job":       {db: "snapshot: true", seed: withInputs, first: "init seed", later: "none"},
	} {
		t.Run(name, func(t *testing.T) {
			world.Each(t, func(t *testing.T, w *world.World) {
				setUp(t, w, c.db, c.seed, dirtyAndReset)
				before := w.Snapshot(w.Env["CALLS"])
				w.Scratch("run", "api").Expect(0, "api: reset")
				assert.Equal(t, c.first, calls(w))
				if c.later != "" {
					// The root has another path now, and the app another port.
					w.Do(world.Cmd{Args: []string{"scratch", "run", "api"}}).Expect(0, "db: restore").Lacks("db: init")
					assert.Empty(t, calls(w))
				}
				w.AssertUnchanged(before)
				w.AssertNothingLeft()
			})
		})
	}
}

func TestAResetCommandRunsInPlace(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "reset: sh reset.sh", withInputs, `
			pid=$(get $DB_URL/pid); touch $DB_ROOT/left
			reset
			same "$(get $DB_URL/pid) $(get $DB_URL/file/data/was-reset)" "$pid yes"
			test -e $DB_ROOT/left
			# The command cannot give the app data that it has never had.
			printf new >db/1.sql
			reset
			same "$(get $DB_URL/file/data/rows)" new
			test ! -e $DB_ROOT/left
			echo 'echo cannot; exit 7' >reset.sh
			reset`)
		w.Write("reset.sh", `printf yes >"$SCRATCH_ROOT/data/was-reset"`)
		w.Scratch("run", "api").Expect(4, "db: reset: sh reset.sh: exit code 7", "cannot").Lacks("line differs")
		assert.Equal(t, "init seed seed init seed", calls(w))
		w.AssertNothingLeft()
	})
}

func TestAResetIsGuardedAndAFailedOneFailsTheRun(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "reset: sh reset.sh", "", "reset || true")
		w.Write("reset.sh", "echo lost >"+w.Home+"/notes.txt; true")
		w.Scratch("run", "api").Expect(3, "notes.txt")
		assert.Equal(t, world.Decoys["notes.txt"], w.Read("~/notes.txt"))

		setUp(t, w, "", "", "echo 'exit 9' >seed.sh; reset || true")
		w.Scratch("run", "api").Expect(4, "seed: job: sh seed.sh: exit code 9")

		// Nothing has been stopped yet, so the stack goes on.
		setUp(t, w, "", withInputs, "rm -r db; reset || get $DB_URL/healthz")
		w.Scratch("run", "api").Expect(0, "matches no file")
		w.AssertNothingLeft()
	})
}

func TestAResetUsesTheQuickerSignalOnlyIfNothingOutlastsIt(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	world.Need(t, "curl")
	w.Write("worker.sh", "trap 'echo got TERM; exit' TERM; trap 'echo got HUP; exit' HUP\n"+
		"echo up; while :; do sleep 1 & wait; done")
	writeSuite(w, `reset >/dev/null; echo "signals: $(grep ^got "$SCRATCH_ROOT/.scratchkit/log" | xargs)."`)
	for keys, want := range map[string]string{
		"stop: {reset: HUP}": "got HUP",
		"stop: {}":           "got TERM",
		"stop: {reset: HUP}, artifacts: [cover/**]":  "got TERM",
		"stop: {reset: HUP}, homes: {cache: shared}": "got TERM",
		"stop: {reset: HUP}, allow: {write: [out]}":  "got TERM",
		"stop: {reset: HUP}, allow: {create: [.]}":   "got TERM",
	} {
		w.Write("scratch.yaml",
			"apps: {w: {kind: worker, run: sh worker.sh, ready: {log: ^up}, suite: sh -eu suite.sh, "+keys+"}}")
		w.Scratch("run", "w").Expect(0, "signals: "+want+".")
	}
	w.Write("scratch.yaml", "apps: {w: {run: sh worker.sh, stop: {reset: SOON}}}")
	w.Scratch("run", "w").Expect(2, "stop.reset", `"SOON" is not a signal`)
}
