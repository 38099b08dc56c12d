//go:build integration && linux

package reset

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const showRows = `echo "rows=$(get $DB_URL/file/data/rows)."`

func TestAChangeNeverGivesOldData(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "snapshot: true", withInputs, showRows)
		w.Env["PATH"] = w.Dir + "/bin:" + w.Env["PATH"]
		install := func(version string) {
			require.NoError(t, os.Chmod(w.Write(w.Dir+"/bin/tool", "#!/bin/sh\nprintf "+version), 0o755))
		}
		install("v1")
		edit := func(path, from, to string) func() {
			return func() {
				info, err := os.Stat(w.Path(path))
				require.NoError(t, err)
				w.Write(path, strings.Replace(w.Read(path), from, to, 1))
				require.NoError(t, os.Chtimes(w.Path(path), info.ModTime(), info.ModTime()))
			}
		}
		for _, step := range []struct {
			name        string
			change      func()
			rows, calls string
		}{
			{"the first run", func() {}, "one", "init seed"},
			{"a time, or the suite", func() {
				w.Write("db/1.sql", "one")
				edit("scratch.yaml", "sh -eu", "sh -ue")()
			}, "one", ""},
			{"an input, with its size and time", edit("db/1.sql", "one", "two"), "two", "seed"},
			{"an input, back again", edit("db/1.sql", "two", "one"), "one", ""},
			{"the job's script", edit("seed.sh", "cat db/*.sql", `(tool; printf "$ROWS")`), "v1", "seed"},
			{"a program that it starts", func() { install("v2") }, "v2", "seed"},
			{"a passed variable", func() { w.Env["ROWS"] = "+9" }, "v2+9", "seed"},
			{"the config", edit("scratch.yaml", "pass: [ROWS]", "env: {ROWS: x}"), "v2x", "seed"},
			{"a fixture", edit("fixture/note", "note", "NOTE"), "v2x", "init seed"},
		} {
			step.change()
			w.Scratch("run", "api").Expect(0, "rows="+step.rows+".")
			require.Equal(t, step.calls, calls(w), step.name)
		}
		assert.Len(t, stored(t, w, "*.image"), 2+2+1+2, "of 9, at most two stay for db and for each config of seed")
	})
}

func TestABuildWithAnotherOutputMakesTheSnapshotAnew(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "", "snapshot: true\n    build: cp source $SCRATCH_BUILD/rows", showRows)
		w.Write("seed.sh", `cp "$SCRATCH_BUILD/rows" "$DB_ROOT/data"`)
		for _, step := range [][2]string{{"one", "init"}, {"one", ""}, {"two", "init"}} {
			w.Write("source", step[0])
			w.Scratch("run", "api").Expect(0, "rows="+step[0]+".")
			require.Equal(t, step[1], calls(w))
		}
	})
}

func TestJobsThatShareADatabaseEachRunOnce(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "", withInputs, showRows+"; reset; "+showRows+" | tr r R")
		job := func(name, more string) string {
			return "  " + name + ": {kind: job, needs: [db], allow: {write: [$DB_ROOT]}, " + more +
				`run: [sh, -c, "printf +` + name + ` >>$DB_ROOT/data/rows"]}` + "\n"
		}
		config := strings.Replace(w.Read("scratch.yaml"), "needs: [seed]", "needs: [each, seed, kept]", 1)
		w.Write("scratch.yaml", config+job("kept", "snapshot: true, ")+job("each", ""))
		for range 2 {
			w.Scratch("run", "api").Expect(0, "rows=one+kept+each.", "Rows=one+kept+each.")
		}
		assert.Equal(t, "init seed", calls(w))
	})
}

func TestAPortThatInitWroteIsNeverGivenToARunOnAnother(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "snapshot: true", "", `same "$(get $DB_URL/file/port)" "port=$DB_PORT"`)
		w.Write("init.sh", w.Read("init.sh")+"\n"+`printf "port=$PORT" >"$SCRATCH_ROOT/port"`)
		for _, band := range []string{"24100-24149", "24150-24199"} {
			w.Write("dev-ports.yaml", "band: "+band+"\n")
			w.Scratch("run", "api").Expect(0, "so the snapshot serves only runs that get the same one")
		}
		assert.Len(t, stored(t, w, "*"), 1)
	})
}

func TestParallelRunsMakeOneSnapshot(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "snapshot: true", withInputs, "echo changed >$DB_ROOT/data/rows; reset; "+showRows)
		var runs []*world.Proc
		for range 4 {
			runs = append(runs, w.Start("scratch", "run", "api"))
		}
		for _, run := range runs {
			run.Wait().Expect(0, "rows=one.")
		}
		assert.Equal(t, "init seed", calls(w))
		assert.Len(t, stored(t, w, "*"), 2)
		w.AssertNothingLeft()
	})
}

func TestNoSnapshotIsKeptOfAStartThatCannotBeTrusted(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "", withInputs, showRows)
		config, seed := w.Read("scratch.yaml"), w.Read("seed.sh")
		w.Write("seed.sh", seed+"; cat "+w.Home+"/notes.txt; true")
		w.Scratch("run", "api").Expect(3)
		w.Scratch("run", "api", "--learn").Expect(3)

		w.Write("seed.sh", seed+"; echo more >>db/1.sql")
		w.Write("scratch.yaml", strings.Replace(config, "[$DB_ROOT]", "[$DB_ROOT, db]", 1))
		w.Scratch("run", "api").Expect(0, "no snapshot is kept, because "+w.Path("db")+" changed", "rows=one.")

		w.Write("seed.sh", seed)
		stubborn := `run: [sh, -c, "trap '' TERM; testapp; exec sleep 600"]` + "\n    stop: {grace: 50ms}"
		w.Write("scratch.yaml", strings.Replace(config, "run: testapp", stubborn, 1))
		w.Scratch("run", "api").Expect(4, "db: snapshot: it did not stop within 50ms")
		assert.Empty(t, stored(t, w, "*"))

		w.Write("scratch.yaml", strings.Replace(config, "db/**", "bd/**", 1))
		w.Scratch("run", "api").Expect(2, "scratch.yaml:", "bd/** matches no file").Lacks("db: boot")
		w.Scratch("doctor").Expect(2, "bd/** matches no file")
		w.AssertNothingLeft()
	})
}

// manyFiles makes a snapshot and a reset take long enough to be interrupted.
const manyFiles = "\n" + `mkdir "$SCRATCH_ROOT/many"; cd "$SCRATCH_ROOT/many"; seq 1500 | split -l1 -a4`

// killWhen kills a run as soon as a pattern matches a file.
func killWhen(t *testing.T, w *world.World, run *world.Proc, pattern string) {
	for deadline := time.Now().Add(world.Patience); ; time.Sleep(100 * time.Microsecond) {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			break
		}
		require.False(t, run.Exited() || time.Now().After(deadline), "%s never appeared\n%s", pattern, run.SoFar())
	}
	w.Kill(run.PID, syscall.SIGKILL)
	run.Wait().Expect(128 + int(syscall.SIGKILL))
}

func TestKillLeavesNoHalfSnapshotInUse(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		const check = `same "$(cat $DB_ROOT/many/* | cksum)" "$(seq 1500 | cksum)"; ` + showRows
		setUp(t, w, "", withInputs, "sleep 600")
		w.Write("init.sh", w.Read("init.sh")+manyFiles)
		for tries := 0; len(stored(t, w, "*.draft")) == 0; tries++ { // a kill may come too late
			require.Less(t, tries, 10)
			w.Scratch("sweep", "--all").Expect(0)
			killWhen(t, w, w.Start("scratch", "run", "api"), w.Base+"/scratchkit-cache/*/snapshots/*+*/*")
		}
		calls(w)

		writeSuite(w, check+"; rm -r $DB_ROOT/many; touch "+w.Dir+"/emptied; reset; sleep 600")
		run := w.Start("scratch", "run", "api")
		world.Eventually(t, func() error { _, err := os.Stat(w.Dir + "/emptied"); return err })
		require.Len(t, w.Roots(), 3)
		killWhen(t, w, run, w.Base+"/db-*/many")
		assert.Equal(t, "init seed", calls(w))
		assert.Empty(t, stored(t, w, "*.draft"))

		writeSuite(w, check)
		w.Scratch("run", "api").Expect(0, "rows=one.")
		assert.Empty(t, calls(w))
		world.Eventually(t, w.Left)
	})
}

func TestADamagedSnapshotIsMadeAnewAndSweepAgesAWholeOne(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "", withInputs, showRows)
		w.Scratch("run", "api").Expect(0)
		require.NoError(t, os.Truncate(stored(t, w, "*.image")[0], 5000))
		writeSuite(w, "scratch sweep --all; reset; "+showRows)
		w.Scratch("run", "api").Expect(0, "rows=one.")
		assert.Equal(t, "init seed init seed", calls(w))

		slot := filepath.Dir(stored(t, w, "*.image")[0])
		for _, days := range []time.Duration{6, 8} {
			require.DirExists(t, slot)
			require.NoError(t, os.Chtimes(slot, time.Time{}, time.Now().Add(-days*24*time.Hour)))
			w.Scratch("sweep").Expect(0)
		}
		assert.NoDirExists(t, slot)
		w.Scratch("sweep", "--all").Expect(0)
		assert.NoDirExists(t, w.Base+"/scratchkit-cache")
	})
}

func TestAFullDiskIsNamed(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "", withInputs, showRows)
		w.Mount("tmpfs", w.Mkdir(w.Base), "tmpfs", 0, "size=3m,mode=1777")
		init := w.Read("init.sh")
		w.Write("init.sh", init+"\n"+`yes | head -c 2000000 >"$SCRATCH_ROOT/large"`)
		full := "the disk that holds " + w.Base + " is full"
		w.Scratch("run", "api").Expect(4, "seed: snapshot: "+full, "SCRATCH_BASE")
		w.Run("find", w.Base, "-name", "*.draft", "-o", "-name", "*.image").Expect(0).Lacks(w.Base)

		w.Write("init.sh", init+"\n"+`yes | head -c 1000000 >"$SCRATCH_ROOT/large"`)
		writeSuite(w, "rm $DB_ROOT/large; yes >$SCRATCH_BASE/filler || true; reset")
		w.Scratch("run", "api").Expect(4, "db: restore: "+full)
		w.AssertNoProcesses()
	})
}
