//go:build integration && linux

package appguard_test

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAppMayDialWhatItNeedsButNotWriteThere(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		const deed = `puppet ask "$0" "$(cat "$SCRATCH_ROOT/$0")"`
		configure(t, w, app("db"), app("web", "needs: [db]",
			`init: [[sh, -c, "echo 127.0.0.1:$DB_PORT >$SCRATCH_ROOT/dial; echo $DB_ROOT/x >$SCRATCH_ROOT/write"]]`))
		w.Scratch("run", "web", "--", "sh", "-c", deed, "dial").Expect(0, "dial: ok")
		w.Scratch("run", "web", "--", "sh", "-c", deed, "write").Expect(3, "write "+w.Base+"/db-")
		w.AssertNothingLeft()
	})
}

func TestViolationOfANeededAppNamesItAndStopsAll(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	configure(t, w, app("cache"), app("db"),
		app("web", "needs: [cache, db]", `init: [[sh, -c, "echo $DB_URL >$SCRATCH_ROOT/db"]]`))
	w.Scratch("run", "web", "--", "sh", "-c", `SCRATCH_URL=$(cat "$SCRATCH_ROOT/db") puppet ask write "$0"; sleep 9999`,
		w.Path("~/stray")).
		Expect(3, "db  process puppet", "write "+w.Path("~/stray"))
	w.AssertNothingLeft()
}

func TestDaemonThatDiesFailsTheRun(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	w.Write("launch.sh", "setsid puppet serve &\necho $! >\"$SCRATCH_ROOT/pid\"\n")
	configure(t, w, app("web", "run: sh launch.sh", "ready: {tcp: true, command: test -s $SCRATCH_ROOT/pid}"))
	ask(w, "read", "launch.sh").Expect(0, "read: ok")
	w.Scratch("run", "web", "--", "sh", "-c", `kill -9 "$(cat "$SCRATCH_ROOT/pid")" && sleep 9999`).Expect(4)
	w.AssertNothingLeft()
}
