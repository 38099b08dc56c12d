//go:build integration && linux

package reset

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAFileThatNoCommandNamesNeverGivesOldData(t *testing.T) {
	world.Each(t, func(t *testing.T, w *world.World) {
		setUp(t, w, "snapshot: true", "snapshot: true", `
			rows() { reset; same "$(get $DB_URL/file/data/rows) $(grep -c seed $CALLS/log)" "$1"; }
			rows "one 1"
			touch db/1.sql db/main; echo >unused; rows "one 1"
			printf two >db/1.sql; rows "two 2"
			printf +new >db/2.sql; rows "two+new 3"
			touch flag; rows "two+new+flag 4"
			ln -sfn b current; rows "two+new+flag+b 5"
			cp "$(which pwd)" $TOOLS/tool; rows "two+new+flag+b/ 6"`)
		w.Env["TOOLS"] = w.Mkdir(w.Dir + "/bin")
		w.Env["PATH"] = w.Env["TOOLS"] + ":" + w.Env["PATH"]
		w.Run("sh", "-c", `ln -s a current; cp "$(which true)" $TOOLS/tool`).Expect(0)
		w.Files(map[string]string{
			"seed.sh": `echo seed >>"$FLEET_CALLS_DIR/log"; cd db && sh main >>"$DB_ROOT/data/rows"`,
			"db/main": `cat *.sql; [ -e ../flag ] && printf +flag; cat ../current; cd /; printf %s "$(tool)"`,
			"a":       "", "b": "+b",
		})
		// Stacked snapshots depend on the files of those below.
		w.Write("scratch.yaml", strings.Replace(w.Read("scratch.yaml"), "sh init.sh", `sh -c 'cd sub; sh start'`, 1))
		w.Write("sub/start", `mkdir "$SCRATCH_ROOT/data"`)
		w.Scratch("run", "api").Expect(0)
		calls(w)

		writeSuite(w, showRows)
		w.Scratch("run", "api").Expect(0, "rows=two+new+flag+b/.")
		assert.Empty(t, calls(w))
		w.Write("sub/start", w.Read("sub/start")+`; printf init+ >"$SCRATCH_ROOT/data/rows"`)
		w.Scratch("run", "api").Expect(0, "rows=init+two+new+flag+b/.")
	})
}

func TestALookAtAFileAServersReadAndAnotherPathEachGiveNewData(t *testing.T) {
	w := world.New(t)
	w.Files(map[string]string{
		"scratch.yaml": `apps:
  db: {kind: worker, run: sh db.sh, ready: {log: up}, snapshot: true}
  seed:
    kind: job
    needs: [db]
    run: sh -c 'cd sub; . ./seed'
    allow: {write: [$DB_ROOT, sub/sql]}
    snapshot: true
    suite: sh -c 'echo rows=$(cat $DB_ROOT/rows).'`,
		// As a database does for COPY, it reads a file that the job names.
		"db.sh": `cd $SCRATCH_ROOT; echo up; while :; do
			[ -s ask ] && { cat "$(cat ask)" >>rows; rm ask; }; sleep 0.02; done`,
		"sub/seed": `echo $PWD/table.csv >$DB_ROOT/ask; while [ -e $DB_ROOT/ask ]; do sleep 0.02; done
			{ stat -c %s looked; cat sql/*.sql; tool; } >>$DB_ROOT/rows; : >sql/new; mv sql/new sql/dump`,
		"sub/table.csv": "a ", "sub/looked": "1", "sub/sql/1.sql": "b ",
		"v1/tool": "#!/bin/sh\necho v1", "v2/tool": "#!/bin/sh\necho v2",
	})
	path := w.Env["PATH"]
	w.Env["PATH"] = w.Path("v1") + ":" + path
	w.Scratch("run", "seed").Expect(0, "rows=a 1 b v1.")
	w.Scratch("run", "seed").Expect(0, "rows=a 1 b v1.", "seed: restore")
	w.Write("sub/table.csv", "c ")
	w.Scratch("run", "seed").Expect(0, "rows=c 1 b v1.")
	w.Write("sub/looked", "22")
	w.Scratch("run", "seed").Expect(0, "rows=c 2 b v1.")
	w.Write("sub/sql/2.sql", "d ")
	w.Scratch("run", "seed").Expect(0, "rows=c 2 b d v1.").Lacks("snapshot.inputs")
	w.Env["PATH"] = w.Path("v2") + ":" + path
	w.Scratch("run", "seed").Expect(0, "rows=c 2 b d v2.")

	w.Env["SCRATCH_GUARD"] = "env"
	w.Scratch("run", "seed").Expect(0, "cannot record which files db reads")
}

func TestAStackThatLacksAVariableHasItsOwnSnapshot(t *testing.T) {
	w := world.New(t)
	world.Program(t, "testdata/programs/testapp")
	w.Write("scratch.yaml", `apps:
  api:
    env: {ORIGIN: "${WEB_ROOT:-none}"}
    init: sh -c 'echo $ORIGIN >$SCRATCH_ROOT/conf'
    run: testapp
    snapshot: true
    suite: grep -x none $SCRATCH_ROOT/conf
  web: {needs: [api], run: testapp, suite: grep -x $SCRATCH_ROOT $API_ROOT/conf}
  all: {needs: [web]}
`)
	w.Scratch("run", "api").Expect(0)
	w.Scratch("run", "web").Expect(0)
	w.Scratch("run", "all", "--", "true").Expect(0, "api: restore").Lacks("api: init")
}

func TestAnAppThatCrashesAsItStopsLeavesNoSnapshot(t *testing.T) {
	w := world.New(t)
	w.Write("scratch.yaml", "apps: {db: {kind: worker, run: sh db.sh, ready: {log: up}, snapshot: true}}")
	// The second is how a shell reports the crash of its command.
	for _, crash := range []string{"kill -USR1 $$", "exit 139"} {
		w.Write("db.sh", "trap '"+crash+"' TERM; echo up; while :; do sleep 1 & wait; done")
		w.Scratch("run", "db", "--", "true").Expect(4, "db: snapshot: it died of signal", "may be incomplete")
		assert.Empty(t, stored(t, w, "*"))
	}
}

func TestAJobRunsAgainOnAnAppThatIsResetInPlace(t *testing.T) {
	w := world.New(t)
	setUp(t, w, "snapshot: true\n    reset: rm $SCRATCH_ROOT/data/rows", withInputs, "reset; "+showRows)
	for _, want := range []string{"init seed seed", "seed"} {
		w.Scratch("run", "api").Expect(0, "rows=one.")
		assert.Equal(t, want, calls(w))
	}
}

func TestNoSnapshotIsKeptOfAJobThatFillsAnAppWithoutFiles(t *testing.T) {
	w := world.New(t)
	world.Need(t, "memcached")
	world.Need(t, "bash")
	world.Need(t, "curl")
	w.Write("scratch.yaml", `apps:
  memory: {use: memcached}
  seed: {kind: job, needs: [memory], run: bash ask.sh 'set a 0 0 1' x, snapshot: true, suite: sh -eu suite.sh}
`)
	w.Write("ask.sh", `exec 3<>/dev/tcp/127.0.0.1/$MEMORY_PORT; printf '%s\r\n' "$@" >&3; head -n1 <&3`)
	const stillFilled = `bash ask.sh 'get a' | grep VALUE;`
	writeSuite(w, stillFilled+"reset;"+stillFilled)
	w.Scratch("run", "seed").Expect(0, "no snapshot is kept, because memory keeps no files")
}

func TestNoSnapshotIsKeptOfATemplateThatInitChanged(t *testing.T) {
	w := world.New(t)
	const hasLine = `same "$(get $DB_URL/file/conf/sub/port)" "$DB_PORT+init";`
	setUp(t, w, "snapshot: true", "", hasLine+"reset;"+hasLine)
	w.Write("init.sh", w.Read("init.sh")+`; printf +init >>"$SCRATCH_ROOT/conf/sub/port"`)
	w.Scratch("run", "api").Expect(0, "no snapshot is kept, because conf/sub/port changed during the start of db")
	assert.Empty(t, stored(t, w, "*"))
}

func TestAResetKeepsEarlierArtifacts(t *testing.T) {
	for _, keys := range []string{"", `, reset: "true"`} {
		w := world.New(t)
		setUp(t, w, "", "", `for n in one two two three; do echo $n >$SCRATCH_ROOT/out.log; reset; done`)
		w.Write("scratch.yaml", "apps: {api: {run: testapp, artifacts: [out.log], suite: sh -eu suite.sh"+keys+"}}")
		w.Env["SCRATCH_ARTIFACTS"] = "out"
		w.Scratch("run", "api").Expect(0)
		files, err := os.ReadDir(w.Path("out/api/api"))
		require.NoError(t, err)
		saved := map[string]string{}
		for _, file := range files {
			saved[file.Name()] = w.Read("out/api/api/" + file.Name())
		}
		assert.Equal(t, map[string]string{"out~1.log": "one\n", "out~2.log": "two\n", "out.log": "three\n"}, saved)
	}
}
