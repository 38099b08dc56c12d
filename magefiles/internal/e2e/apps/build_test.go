//go:build integration && linux

package apps

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestAProgramThatIsNoLongerBuiltDoesNotBoot(t *testing.T) {
	const server = "package main\n\nimport \"time\"\n\nfunc main() { println(\"up\"); time.Sleep(time.Hour) }\n"
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"go.mod": "module example.com/shop\n\ngo 1.26\n", "cmd/web/main.go": server})
		app(w, "build: go build -buildvcs=false -o $SCRATCH_BUILD/ ./cmd/...", "run: $SCRATCH_BUILD/web",
			"ready: {log: up}")
		rename := func(from, to string) { require.NoError(t, os.Rename(w.Path("cmd", from), w.Path("cmd", to))) }
		suite(w, "true").Expect(0)
		rename("web", "site")
		suite(w, "true").Expect(4, "build/web")
		w.AssertNothingLeft()
	})
}

func TestACopyOfADeletedHiddenFileIsGone(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"site/index": "", "site/.well-known/old": ""})
		app(w, "build: cp -ru site $SCRATCH_BUILD", "run: testapp")
		for range 2 {
			suite(w, "test -e $SCRATCH_BUILD/site/.well-known/old").Expect(0)
		}
		require.NoError(t, os.Remove(w.Path("site/.well-known/old")))
		suite(w, "test ! -e $SCRATCH_BUILD/site/.well-known/old").Expect(0)
	})
}

func TestAnUnlistedHeaderIsBuiltInUnlessTheBuildIsIncremental(t *testing.T) {
	world.Need(t, "make")
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{
			"Makefile": "$(SCRATCH_BUILD)/out: main\n\tcat main .gen/header > $@\n\tprintf x >> made\n",
			"main":     "main+", ".gen/header": "one",
		})
		app(w, "build: make", "run: testapp")
		expect := func(output, made string) {
			t.Helper()
			assert.Equal(t, output, suite(w, "cat $SCRATCH_BUILD/out").Expect(0).Stdout)
			assert.Equal(t, made, w.Read("made"))
		}
		expect("main+one", "x")
		expect("main+one", "x")
		w.Write(".gen/header", "two")
		expect("main+two", "xx")
		expect("main+two", "xx")

		app(w, "build: make", "incremental: true", "run: testapp")
		w.Write(".gen/header", "three")
		expect("main+two", "xx")
		app(w, "build: make", "run: testapp")
		expect("main+three", "xxx")

		w.Scratch("sweep", "--all").Expect(0)
		assert.NoDirExists(t, w.Base+"/scratchkit-cache")
	})
}

func TestWhatAnEarlierBuildCommandMadeIsGone(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, "build: touch $SCRATCH_BUILD/old", "run: testapp")
		suite(w, "ls $SCRATCH_BUILD").Expect(0, "old\n")
		app(w, "build: 'true'", "run: testapp")
		suite(w, "test ! -e $SCRATCH_BUILD/old").Expect(0)
	})
}

func TestADaemonOfTheBuildOrOfInitIsNotEndedInSilence(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, `build: [sh, -c, "setsid sleep 3601 &"]`, `init: [[sh, -c, "sleep 3602 &"]]`, "run: testapp")
		suite(w, "true").Expect(0, "the build left running: sleep 3601", "init left running: sleep 3602")
		w.AssertNothingLeft()
	})
}
