//go:build integration && linux

package safe

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/guard"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestSourcesAllowAndIgnoreGrantNoMoreThanTheySay(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		list := func(paths ...string) string {
			for i, path := range paths {
				paths[i] = w.Write(path, "text of "+path)
			}
			return strings.Join(paths, ":")
		}
		w.Env["READ"] = list("~/src/sibling/a", "~/named/b", "~/.fonts/c", "~/.cache/app/d", "~/.netrc",
			"~/.fonts-private/e")
		w.Env["WRITE"] = list("~/src/sibling/a", "~/.fonts/c", "~/.cache/app/d", "out/f", "~/.history")
		w.Env["NAMED_REPO"] = w.Path("~/named")
		configure(w, "pass: [READ, WRITE]",
			`sources: ["${UNSET_REPO:-../sibling}", $NAMED_REPO]`,
			"allow: {read: [~/.fonts], write: [~/.cache/app, out]}",
			"ignore: {read: [~/.netrc], write: [~/.history]}")
		before := w.Snapshot("~/.cache/app", "out")

		r := guarded(t, w, only("TestProbe")...)
		r.Expect(3, "text of ~/src/sibling/a", "text of ~/named/b", "text of ~/.fonts/c", "text of ~/.cache/app/d",
			".netrc: "+denied, ".history: "+denied)
		assert.ElementsMatch(t, []string{
			"read " + w.Path("~/.fonts-private/e"), "write " + w.Path("~/src/sibling/a"),
			"write " + w.Path("~/.fonts/c"),
		}, r.whats())
		assert.Equal(t, "written", w.Read("~/.cache/app/d"))
		assert.Equal(t, "written", w.Read("out/f"))
		w.AssertUnchanged(before)

		// What is ignored stays denied, and a pass lists what was granted in the home.
		w.Env["READ"], w.Env["WRITE"] = w.Path("~/.netrc"), w.Path("~/.history")
		guarded(t, w, only("TestProbe")...).
			Expect(0, ".netrc: "+denied, "read "+w.Path("~/.fonts"), "write "+w.Path("~/.cache/app"))
		w.AssertUnchanged(before)
	})
}

func TestAllowConnectOpensOneAddress(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	foreign := serve(w, "tcp", "127.0.0.1:0")
	accidents(w, "FOREIGN_URL=http://"+foreign.addr.String())
	rule := `{read: [~/notes.txt], connect: ["` + foreign.addr.String() + `"]}`
	args := append([]string{"-parallel=50"}, only("TestCrowd.*")...)

	configure(w, "pass: [STAND_IN, FOREIGN_URL]", "ignore: "+rule)
	guarded(t, w, args...).Expect(0)
	assert.Zero(t, foreign.visits(t))

	configure(w, "pass: [STAND_IN, FOREIGN_URL]", "allow: "+rule)
	guarded(t, w, args...).Expect(0, "outcome crowd-dial: done")
	assert.Equal(t, 1, foreign.visits(t))
}

func TestPackagesAndArgumentsChooseTheTests(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	module(w, "probe")
	w.Write("sub/sub_test.go", "package sub\n\nimport \"testing\"\n\nfunc TestSub(*testing.T) {}\n")
	w.Write("sub/real_test.go", "//go:build integration\n\npackage sub\n\nimport (\"os\"; \"testing\")\n\n"+
		"func TestReal(*testing.T) { os.ReadFile(\""+w.Path("~/notes.txt")+"\") }\n")
	configure(w, "packages: [./sub]")

	guarded(t, w, "-v").Expect(0, "--- PASS: TestSub").Lacks("TestProbe", "TestReal")
	guarded(t, w, "-run", "Other", "-v", ".").Expect(0, "--- PASS: TestOther").Lacks("TestProbe", "TestSub")
	guardedWith(t, w, []string{`TEST_ARGS=-v -run 'Probe|Sub' ./...`}).
		Expect(0, "--- PASS: TestProbe", "--- PASS: TestSub").Lacks("TestOther")
	guarded(t, w, "-v", ".", "-args", "-test.run=Other").Expect(0, "--- PASS: TestOther").Lacks("TestProbe")

	// Selecting integration tests grants them nothing.
	guarded(t, w, "-tags", "integration").Expect(3, "TestReal", "notes.txt")
}

func TestUnitGoPicksAnotherGo(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	module(w, "probe")
	log := w.Write(w.Dir+"/calls", "")
	// This go reports a GOROOT of its own, and runs the real go.
	installed := w.Mkdir(w.Dir + "/other")
	w.Symlink(strings.TrimSpace(w.Run("go", "env", "GOROOT").Expect(0).Stdout)+"/pkg", installed+"/pkg")
	other := w.Write(installed+"/bin/go", fmt.Sprintf(`#!/bin/sh
echo "$1" >> %s
if [ "$1" = env ]; then export GOROOT=%s; else unset GOROOT; fi
exec %s "$@"
`, log, installed, world.Need(t, "go")))

	guardedWith(t, w, []string{"UNIT_GO=" + other}).Expect(0, "ok  \texample.com/probe")
	assert.Contains(t, strings.Fields(w.Read(log)), "test")

	require.NoError(t, os.Remove(other))
	guardedWith(t, w, []string{"UNIT_GO=" + other}).Expect(2, "UNIT_GO").Lacks("example.com/probe")
}

// os.MkdirAll walks upward from a refused stat, past folders that exist.
func TestTheOfferedFixForMkdirAllWorksAndIsNarrow(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	accidents(w)
	before := w.Snapshot()
	r := guarded(t, w, only("TestMkdirAll")...)
	r.Expect(3, "TestMkdirAll", "~/.config/app/cache")
	w.AssertUnchanged(before)
	for _, v := range r.Violations {
		assert.Equal(t, guard.Fix{Ignore: guard.Rules{Write: []string{"~/.config/app/cache/images"}}}, v.Fix, "%s", r)
	}

	configure(w, "pass: [STAND_IN]", "ignore: {write: [~/.config/app/cache/images]}")
	before = w.Snapshot()
	guarded(t, w, only("TestMkdirAll")...).Expect(0, denied)
	w.AssertUnchanged(before)

	w.Write("scratch.yaml", r.offered())
	before = w.Snapshot()
	guarded(t, w, only("TestMkdirAll")...).Expect(0, denied)
	w.AssertUnchanged(before)
}
