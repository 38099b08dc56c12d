//go:build integration && linux

package apps

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const again = "building again"

func TestAProgramThatIsNoLongerBuiltDoesNotBoot(t *testing.T) {
	const server = "package main\n\nimport \"time\"\n\nfunc main() { println(\"up\"); time.Sleep(time.Hour) }\n"
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"go.mod": "module example.com/shop\n\ngo 1.26\n", "cmd/web/main.go": server})
		app(w, "build: go build -buildvcs=false -o $SCRATCH_BUILD/ ./cmd/...", "run: $SCRATCH_BUILD/web",
			"ready: {log: up}")
		rename := func(from, to string) { require.NoError(t, os.Rename(w.Path("cmd", from), w.Path("cmd", to))) }
		suite(w, "true").Expect(0)
		rename("web", "site")
		suite(w, "true").Expect(4, again, "build/web")

		// Once it is known that this build always writes its outputs, the sources are no longer looked at.
		rename("site", "web")
		suite(w, "true").Expect(0)
		suite(w, "true").Expect(0).Lacks(again)
		suite(w, "true").Expect(0).Lacks(again)
		rename("web", "site")
		suite(w, "true").Expect(4, again, "build/web")
		w.AssertNothingLeft()
	})
}

func TestAnIncrementalBuildStaysQuickAndLeavesNothingOver(t *testing.T) {
	world.Need(t, "make")
	const rules = "$(SCRATCH_BUILD)/%: src/%\n\tcp $< $@\n\techo $* >> made\n"
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"src/a": "", "src/b": "", "src/c": ""})
		w.Write("Makefile", "all: $(patsubst src/%,$(SCRATCH_BUILD)/%,$(sort $(wildcard src/*)))\n"+rules)
		app(w, "build: make", "run: testapp", "env: {PAGE: $SCRATCH_BUILD/b}")
		expect := func(output, made string) {
			t.Helper()
			assert.Equal(t, output, strings.Join(strings.Fields(suite(w, "ls $SCRATCH_BUILD").Expect(0).Stdout), " "))
			assert.Equal(t, made, strings.Join(strings.Fields(w.Read("made")), " "))
		}
		expect("a b c", "a b c")
		expect("a b c", "a b c")
		w.Write("src/b", "edited")
		expect("a b c", "a b c b")
		require.NoError(t, os.Remove(w.Path("src/c")))
		expect("a b", "a b c b a b")
		w.Write("Makefile", "all: $(SCRATCH_BUILD)/a\n"+rules)
		expect("a", "a b c b a b a")
		expect("a", "a b c b a b a")

		w.Scratch("sweep", "--all").Expect(0)
		assert.NoDirExists(t, w.Base+"/scratchkit-cache")
	})
}

func TestAnOutputThatASourceOrAVariableDropsDoesNotBoot(t *testing.T) {
	world.Need(t, "make")
	const makefile = "all: $(addprefix $(SCRATCH_BUILD)/,$(filter-out $(SKIP) $(wildcard web),$(shell cat list)))\n" +
		"$(SCRATCH_BUILD)/%:\n\tcp server $@\n\techo $* >> made\n"
	drops := map[string]func(w *world.World){
		"list has changed":              func(w *world.World) { w.Write("list", "tool") },
		"web is new":                    func(w *world.World) { w.Write("web", "") },
		"the variable SKIP has changed": func(w *world.World) { w.Env["SKIP"] = "web" },
	}
	each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"Makefile": makefile, "server": "#!/bin/sh\nexec testapp\n", "notes": ""})
		w.Write("start", "#!/bin/sh\nexec $SCRATCH_BUILD/web\n")
		// A script hides which output is in use.
		for _, run := range []string{"./start", "$SCRATCH_BUILD/web"} {
			for cause, drop := range drops {
				app(w, "build: make", "run: "+run)
				w.Write("list", "web tool")
				delete(w.Env, "SKIP")
				require.NoError(t, os.RemoveAll(w.Path("web")))
				suite(w, "true").Expect(0)
				suite(w, "true").Expect(0).Lacks(again)
				drop(w)
				suite(w, "true").Expect(4, cause)
			}
		}

		// After a harmless change, only the file in use is made again.
		w.Write("list", "web tool")
		delete(w.Env, "SKIP")
		require.NoError(t, os.RemoveAll(w.Path("web")))
		suite(w, "true").Expect(0)
		before := w.Read("made")
		w.Write("list", "tool web ")
		suite(w, "test -e $SCRATCH_BUILD/tool").Expect(0, again)
		assert.Equal(t, before+"web\n", w.Read("made"))
	})
}

func TestWhatAnEarlierBuildCommandMadeIsGone(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, "build: touch $SCRATCH_BUILD/old", "run: testapp")
		suite(w, "ls $SCRATCH_BUILD").Expect(0, "old\n")
		app(w, "build: 'true'", "run: testapp")
		suite(w, "test ! -e $SCRATCH_BUILD/old").Expect(0, "its command has changed")
	})
}

func TestADaemonOfTheBuildOrOfInitIsNotEndedInSilence(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		app(w, `build: [sh, -c, "setsid sleep 3601 &"]`, `init: [[sh, -c, "sleep 3602 &"]]`, "run: testapp")
		suite(w, "true").Expect(0, "the build left running: sleep 3601", "init left running: sleep 3602")
		w.AssertNothingLeft()
	})
}
