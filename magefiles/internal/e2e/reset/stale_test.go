//go:build integration && linux

package reset

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// oneJob writes a job that keeps the output of a script, and whose suite prints it.
func oneJob(w *world.World, keys, script string) {
	w.Files(map[string]string{
		"scratch.yaml": "apps: {seed: {kind: job, run: sh seed.sh, suite: sh -eu suite.sh, " + keys + "}}",
		"seed.sh":      "{ " + script + "; } >$SCRATCH_ROOT/rows",
	})
	writeSuite(w, `echo "rows=$(cat $SCRATCH_ROOT/rows)."`)
}

func TestAFileOutsideTheCheckoutNeverGivesOldData(t *testing.T) {
	world.Each(t, func(_ *testing.T, w *world.World) {
		inHome, elsewhere := w.Write(w.Home+"/schemas/x.sql", "a"), w.Write(w.Dir+"/schemas/y.sql", "b")
		oneJob(w, "snapshot: true, allow: {read: [~/schemas]}", "cat $(cat list)")
		w.Write("list", inHome+" "+elsewhere)
		w.Scratch("run", "seed").Expect(0, "rows=ab.")
		w.Scratch("run", "seed").Expect(0, "rows=ab.", "seed: restore")
		w.Write(inHome, "c")
		w.Scratch("run", "seed").Expect(0, "rows=cb.")
		w.Write(elsewhere, "d")
		w.Scratch("run", "seed").Expect(0, "rows=cd.")
	})
}

func TestWhereReadsAreNotRecordedAJobWithoutInputsRunsEachTime(t *testing.T) {
	w := world.New(t)
	w.Env["SCRATCH_GUARD"] = "env"
	oneJob(w, "snapshot: true", "cat db/*.sql")
	for _, rows := range []string{"one", "two"} {
		w.Write("db/1.sql", rows)
		w.Scratch("run", "seed").Expect(0, "rows="+rows+".")
	}
	w.Scratch("run", "seed").Expect(0, "list them in its snapshot.inputs")
}

func TestWhereReadsAreNotRecordedAServiceStillHasItsSnapshot(t *testing.T) {
	w := world.New(t)
	world.Need(t, "mosquitto")
	w.Env["SCRATCH_GUARD"] = "env"
	w.Write("scratch.yaml", "apps: {broker: {use: mosquitto}}")
	w.Scratch("run", "broker", "--", "true").Expect(0)
	w.Scratch("run", "broker", "--", "true").Expect(0, "broker: restore")
}

func TestAnInputThatIsChangedAndChangedBackDuringTheStartLeavesNoSnapshot(t *testing.T) {
	for name, c := range map[string]struct{ level, snapshot, stash, pop string }{
		"listed":           {"env", "{inputs: [db/1.sql]}", "printf old >db/1.sql", "printf new >db/1.sql"},
		"listed, new file": {"env", "{inputs: [db/*.sql]}", "printf old >db/2.sql", "rm db/2.sql"},
		"read":             {"kernel", "true", "printf old >db/1.sql", "printf new >db/1.sql"},
		"read, new file":   {"kernel", "true", "printf old >extra", "rm extra"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world.New(t)
			w.Env["SCRATCH_GUARD"] = c.level
			// The job waits for the test before and after it reads.
			oneJob(w, "snapshot: "+c.snapshot+", homes: {gate: "+w.Mkdir(w.Dir+"/gate")+"}", `
				gate() { : >$FLEET_GATE_DIR/at-$1; until [ -p $FLEET_GATE_DIR/$1 ]; do sleep 0.01; done; }
				gate stash; cat db/*.sql extra; gate pop`)
			w.Write("db/1.sql", "new")
			run := w.Start("scratch", "run", "seed")
			for _, step := range [][2]string{{"stash", c.stash}, {"pop", c.pop}} {
				world.Eventually(t, func() error { _, err := os.Stat(w.Dir + "/gate/at-" + step[0]); return err })
				w.Run("sh", "-c", step[1]+"; mkfifo "+w.Dir+"/gate/"+step[0]).Expect(0)
			}
			first := run.Wait().Expect(0, "old.")
			w.Scratch("run", "seed").Expect(0, "rows=new.")
			first.Expect(0, "changed during the start")
		})
	}
}

func TestASnapshotWithOneChangedByteIsMadeAnew(t *testing.T) {
	w := world.New(t)
	oneJob(w, "snapshot: true", "printf precious")
	w.Scratch("run", "seed").Expect(0)
	path := stored(t, w, "*.image")[0]
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.Replace(data, []byte("precious"), []byte("previous"), 1), 0o600))
	w.Scratch("run", "seed").Expect(0, "rows=precious.", "seed: job")
	w.Scratch("run", "seed").Expect(0, "rows=precious.", "seed: restore")
}

func TestASnapshotExpiresBetweenRunsAndAtAReset(t *testing.T) {
	w := world.New(t)
	world.Need(t, "curl")
	oneJob(w, "snapshot: {expires: 1ms}", "date +%s%N")
	writeSuite(w, "cat $SCRATCH_ROOT/rows; reset >/dev/null; cat $SCRATCH_ROOT/rows")
	seen := map[string]bool{}
	for range 2 {
		for _, time := range strings.Fields(w.Scratch("run", "seed").Expect(0).Stdout) {
			seen[time] = true
		}
	}
	assert.Len(t, seen, 4)

	oneJob(w, "snapshot: {expires: -1h}", "true")
	w.Scratch("run", "seed").Expect(2, "scratch.yaml:", "expires")
}
