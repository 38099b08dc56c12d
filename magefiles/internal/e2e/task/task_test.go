//go:build integration && linux

// Package task tests magefiles/Taskfile.yml with the real Task, and the workflow to copy.
package task

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// project is another repo: a Go module with one clean test, one that leaks, and an app.
func project(t *testing.T, w *world.World) {
	t.Helper()
	world.ScratchBin(t)
	w.Copy("testdata/vaults/basic", "vault")
	w.Files(map[string]string{
		"go.mod": "module example.com/app\n\ngo 1.26\n",
		"app_test.go": `package app

import (
	"os"
	"testing"
)

func TestX(t *testing.T) {}

func TestLeak(t *testing.T) { _ = os.WriteFile("` + w.Path("~/leaked") + `", nil, 0o600) }
`,
		"suite": "#!/bin/sh\nset -e\ncurl -sf \"$SCRATCH_URL/healthz\"\nprintf 'suite got <%s>\\n' \"$@\"\n",
		"scratch.yaml": `
apps:
  backup: &backup
    platform: {server: ` + world.Program(t, "testdata/platform-server") + `, product: backup, vault: vault}
    homes: {backups: scratch, models: scratch}
    suite: ./suite
  app: *backup
test:
  suites:
    words: {run: "printf 'words got <%s>\\n'"}
`})
}

// include adds the Taskfile that docs/recipes.md shows.
func include(t *testing.T, w *world.World) {
	t.Helper()
	// A copy, as it may be installed where only the caller can reach it.
	w.Copy(world.Need(t, "task"), w.Dir+"/bin/task")
	w.Env["PATH"] = w.Dir + "/bin:" + w.Env["PATH"]
	w.Copy("magefiles/Taskfile.yml", "Taskfile.scratch.yml")
	w.Write("Taskfile.yml", world.Snippet(t, "docs/recipes.md", "yaml", "# Taskfile.yml"))
}

func TestTaskRunsTheVerbsThroughAnInclude(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		project(t, w)
		include(t, w)
		before := w.Snapshot()
		w.Run("task", "scratch:backup").Expect(0, `"ok"`, "suite got <>")
		w.Run("task", "test:safe", "--", "-v", "-run", "X").Expect(0, "--- PASS: TestX").Lacks("TestLeak")
		w.Run("task", "scratch:run:app", "--", "a b", "$HOME;'|").Expect(0, "<a b>", "<$HOME;'|>")
		w.Do(world.Cmd{Args: []string{"task", "scratch:run", "APP=app"}, Dir: "vault"}).Expect(0, "suite got")
		w.Run("task", "scratch:up:app", "--", "--help").Expect(0, "usage: scratch up")
		w.Run("task", "scratch:up", "APP=app", "--", "--help").Expect(0, "usage: scratch up")
		w.Run("task", "test:suite:words", "--", "a b").Expect(0, "words got <a b>")
		w.Run("task", "test:suite", "SUITE=words").Expect(0, "words got <>")
		w.Run("task", "scratch:list", "scratch:ports", "scratch:sweep", "--", "--all").Expect(0, "sweep: removed")
		w.Run("task", "scratch:doctor").Expect(0, "kernel")
		w.Run("task", "SCRATCH_CMD=echo", "scratch:doctor", "--", "--check").Expect(0, "doctor --check")
		w.Run("task", "SCRATCH_CMD=echo", "SCRATCH_FLAGS=--policy strict", "test:safe", "--", "-v").
			Expect(0, "test --policy strict -- -v")
		w.Run("task", "SCRATCH_CMD=echo own", "scratch:init").Expect(0, "own init")
		w.Run("task", "scratch:up:app", "--", "-d").Expect(0, "app: up at")
		w.Run("task", "scratch:status", "scratch:restart:app", "scratch:reset", "scratch:logs", "scratch:env:app").
			Expect(0, `"name":"app"`, "app | ", "export SCRATCH_URL=")
		w.Run("task", "scratch:stop:app", "scratch:start:app").Expect(0, "app: stopped", "app: up at")
		w.Run("task", "scratch:exec", "APP=app", "--", "printenv", "HOME").Expect(0, w.Base+"/app-")
		w.Run("task", "scratch:exec", "--", "printenv", "HOME").Expect(0, w.Base+"/exec-")
		w.Run("task", "scratch:shell:app", "scratch:down").Expect(0)
		w.AssertUnchanged(before)
		w.AssertNothingLeft()
	})
}

func TestTaskFailsWithTheVerbsExitCode(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	project(t, w)
	include(t, w)
	w.Run("task", "test:safe").Expect(201, "TestLeak", "real home")
	w.Run("task", "-x", "test:safe").Expect(3)
	w.Run("task", "-x", "scratch:run:absent").Expect(2, "absent")
	w.Run("task", "scratch:run").Expect(206, "APP")
	assert.NoFileExists(t, w.Path("~/leaked"))
}

func TestTaskRunsTheVerbsAsParallelDeps(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		project(t, w)
		include(t, w)
		// Each suite waits for the other, so taking turns would never end.
		w.Write("suite", "#!/bin/sh\ntouch meet/$$\n"+
			"until [ $(ls meet | wc -l) -ge 2 ]; do sleep 0.05; done\necho \"suite got $# words\"\n")
		w.Mkdir("meet")
		w.Write("Taskfile.yml", w.Read("Taskfile.yml")+"      - {task: scratch:run, vars: {APP: app, CLI_ARGS: ''}}\n")
		report := w.Report()
		w.Run("task", "check", "--", "-v", "-run", "X").Expect(0, "--- PASS: TestX", "suite got 0 words").Lacks("got 3")
		require.Len(t, report(), 3)
		w.AssertNothingLeft()
	})
}

func TestWorkflowLintsAndItsStepsRun(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	w := world.Unprivileged(t)
	file := w.Copy("docs/github-workflow.yml", w.Dir+"/workflow.yml")
	require.NoError(t, world.Host(w.Dir, nil, world.Need(t, "actionlint"), file))

	project(t, w)
	w.RequireToolkit()
	w.Copy("magefiles/magefile.go", "magefiles/magefile.go")
	w.Env["CI"], w.Env["GITHUB_ACTIONS"], w.Env["GITHUB_WORKSPACE"] = "true", "true", w.Checkout
	w.Env["RUNNER_TEMP"], w.Env["GITHUB_ENV"] = w.Mkdir(w.Dir+"/runner"), w.Dir+"/runner/env"

	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(w.Read(file)), &workflow))
	scripts := map[string]string{}
	for _, step := range workflow.Jobs["scratch"].Steps {
		scripts[step.Name] = step.Run
	}
	w.Run("bash", "-ec", scripts["Prepare"]).Expect(0)
	name, report, _ := strings.Cut(strings.TrimSpace(w.Read(w.Env["GITHUB_ENV"])), "=")
	w.Env[name] = report
	w.Run("bash", "-ec", scripts["Unit tests"]).Expect(3, "::error file=app_test.go,line=10,")
	w.Run("bash", "-ec", scripts["App suite"]).Expect(0, "suite got")
	assert.Regexp(t, `"outcome":"violated".*\n.*"outcome":"passed"`, w.Read(report))
}
