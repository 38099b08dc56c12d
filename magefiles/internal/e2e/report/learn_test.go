//go:build integration && linux

package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestALearningRunPrintsOneBlockAndProvesNothing(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, listens)
		w.Write("scratch.yaml", strict)
		before := w.Snapshot()
		r, rec := recorded(t, w, "test", "--learn")
		r.Expect(0, "policy: strict, learning", "lease: [", "proves nothing about strict").Lacks("isolation proven")
		assert.Equal(t, 1, strings.Count(r.Stderr, blockHeading))
		assert.True(t, rec.Learning)
		assert.NotEmpty(t, rec.Learned)
		assert.Empty(t, rec.Violations)
		w.AssertUnchanged(before)

		module(w, listens, harms(w))
		before = w.Snapshot()
		r = with(w, "SCRATCH_LEARN=1", "test").Expect(3, "1 violation", "lease: [", "proves nothing about strict")
		assert.Equal(t, 1, strings.Count(r.Stderr, blockHeading))
		w.AssertUnchanged(before)
	})
}

func TestWriteCreatesAFileUnderWhichStrictPasses(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, listens, harms(w))
		w.Scratch("test", "--policy", "strict", "--learn", "--write").
			Expect(3, "wrote "+w.Path("scratch.yaml"), "add it by hand", "~/leaked").Lacks(blockHeading)
		w.Scratch("test").Expect(3, "policy: strict\n", "1 violation")
		assert.NoFileExists(t, w.Path("~/leaked"), "harm stays blocked")
		module(w, listens)
		w.Scratch("test").Expect(0, "policy: strict\n", "isolation proven")

		written := w.Read("scratch.yaml")
		w.Scratch("test", "--learn", "--write").Expect(0, "nothing to add").Lacks("wrote ")
		assert.Equal(t, written, w.Read("scratch.yaml"))
	})
}

func TestMageAndTaskTakeTheVariables(t *testing.T) {
	t.Parallel()
	const comment = "# Why this file is as it is.\n"
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, listens)
		install(t, w, "task")
		w.Copy("magefiles/Taskfile.yml", "Taskfile.yml")
		for _, runner := range []string{world.MageBin(t), "task"} {
			run := func(variable string) world.Result {
				return w.Do(world.Cmd{Args: []string{runner, "test:safe"}, Env: []string{variable}})
			}
			w.Write("scratch.yaml", comment+"test:\n  policy: strict\n")
			run("SCRATCH_LEARN=write").Expect(0, "wrote "+w.Path("scratch.yaml"))
			assert.Contains(t, w.Read("scratch.yaml"), comment)
			assert.Empty(t, run("SCRATCH_QUIET=1").Expect(0, "ok ").Stderr)
		}
	})
}

func TestAFileThatCannotBeEditedStaysAsItWas(t *testing.T) {
	t.Parallel()
	// A lease added to the anchor would go to the suite too.
	const shared = "test:\n  lease: &shared [./other]\n  suites:\n    sh: {run: sh, lease: *shared}\n"
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, listens)
		w.Files(map[string]string{"scratch.yaml": shared, "other/other.go": "package other\n"})
		w.Scratch("test", "--learn", "--write").Expect(2, "scratch.yaml:2: ", blockHeading).Lacks("wrote ")
		assert.Equal(t, shared, w.Read("scratch.yaml"))
	})
}

// nosyApp writes to the stand-in home while it boots, and to the checkout once its suite has asked for that.
func nosyApp(w *world.World) {
	w.Env["SCRATCH_GUARD"] = world.Level
	w.Files(map[string]string{
		"app": fmt.Sprintf(`#!/bin/sh
echo >%q
echo ready
until [ -e "$SCRATCH_ROOT/asked" ]; do sleep 0.02; done
echo >state.txt
touch "$SCRATCH_ROOT/answered"
exec sleep 600
`, w.Path("~/leaked")),
		"suite": `#!/bin/sh
touch "$SCRATCH_ROOT/asked"
until [ -e "$SCRATCH_ROOT/answered" ]; do sleep 0.02; done
echo the suite ended
`,
		"scratch.yaml": "apps:\n  web:\n    run: ./app\n    ready: {log: ready}\n    suite: ./suite\n",
	})
}

func TestALearningAppGoesOnPastViolationsThatStayBlocked(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		nosyApp(w)
		before := w.Snapshot()
		w.Scratch("run", "web").Expect(3, "1 violation").Lacks("the suite ended")
		w.Scratch("run", "web", "--learn").Expect(3, "web: blocked write", "the suite ended", "2 violations",
			blockHeading).Lacks("would clear", "strict")
		w.AssertUnchanged(before)

		w.Scratch("run", "web", "--learn", "--write").Expect(3, "wrote "+w.Path("scratch.yaml"))
		assert.NoFileExists(t, w.Path("~/leaked"))
		assert.NotContains(t, w.Read("scratch.yaml"), "leaked")
		w.Write("scratch.yaml", w.Read("scratch.yaml")+"    ignore: {write: [~/leaked]}\n")
		assert.Empty(t, w.Scratch("run", "web", "--quiet").Expect(0, "the suite ended").Stderr)
		w.AssertNothingLeft()
	})
}

func TestNothingIsLearnedAtALevelThatNamesNoAccess(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	module(w, passes)
	nosyApp(w)
	w.Env["SCRATCH_GUARD"] = "env"
	w.Scratch("test", "--learn").Expect(2, "nothing can be learned")
	w.Scratch("run", "web", "--learn").Expect(2, "nothing can be learned")
	assert.NoFileExists(t, w.Path("~/leaked"))
	w.AssertNothingLeft()
}
