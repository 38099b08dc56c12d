//go:build integration && linux

// Package commands tests what a command means, and which checkout it runs in.
package commands

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const server = "apps:\n  web:\n    run: sh -c 'echo ready; exec sleep 300'\n    ready: {log: ready}\n"

func TestAScriptSeesTheVariablesThatItHasSet(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Files(map[string]string{"~/.config/app/mine": "mine", "data": "top", "web/data": "web"})
		w.Write("scratch.yaml", server+`    build: sh -c 'cd web && rm -rf $PWD/data'
    suites:
      string: {run: sh -c 'export HOME=$(mktemp -d); rm -rf $HOME/.config/app; rmdir $HOME', isolate: false}
      list: {run: [env, bash, -ec, 'HOME=$PWD/web; rm -rf $HOME/.config/app'], isolate: false}
`)
		w.Scratch("run", "web").Expect(0)
		assert.FileExists(t, w.Path("~/.config/app/mine"))
		assert.FileExists(t, w.Path("data"))
		assert.NoFileExists(t, w.Path("web/data"))
	})
}

func TestAValueIsNeverParsedAsCode(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		w.Write("scratch.yaml", server+"    dsn: root@tcp(127.0.0.1:$PORT)/db?a=1&b=2\n"+
			`    suite: sh -c 'echo "got" $WEB_DSN'`)
		w.Scratch("run", "web").Expect(0, "got root@tcp(127.0.0.1:", ")/db?a=1&b=2")
	})
}

func TestEveryCommandMayBeAScript(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("server", "#!/bin/sh\ntrap 'sleep 0.1; echo clean >stopped; exit' TERM\n"+
			"touch $HOME/up\nwhile :; do sleep 0.05; done\n")
		w.Write("scratch.yaml", `apps:
  web:
    build: echo built > $SCRATCH_BUILD/a.txt
    init: |
      cd ~
      cat $SCRATCH_BUILD/*.txt > copy
    run: grep -q built ~/copy && ./server; echo over
    ready: {command: cd && test -e up}
    allow: {write: [stopped]}
    suites:
      args: echo first && printf '<%s>'
      fails: |
        false
        echo second line
`)
		w.Scratch("run", "web:args", "--", "-g", "it's $HOME").Expect(0, "first\n<-g><it's $HOME>")
		assert.Equal(t, "clean\n", w.Read("stopped"), "the stop signal reaches a server behind the shell")
		w.Scratch("run", "web:fails").Expect(1).Lacks("second line")

		w.Env["PATH"] = w.Mkdir("empty")
		w.Run(world.ScratchBin(t), "run", "web:args").Expect(2, "there is no sh on PATH")
	})
}

func TestAWorktreeInsideTheCheckoutLeavesItsParentAlone(t *testing.T) {
	t.Parallel()
	world.Each(t, func(_ *testing.T, w *world.World) {
		const test = "package a\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) { "
		w.Files(map[string]string{
			"scratch.yaml": server + "    suite: 'true'\n", ".git/HEAD": "", "pkg/a.txt": "",
			"go.work": "go 1.24\n\nuse .\n", "go.mod": "module a\n", "a_test.go": test + "}\n",
			"wt/.git": "gitdir: ../.git/worktrees/wt\n", "wt/go.mod": "module a\n",
			"wt/a_test.go": test + `t.Fatal("the worktree's test") }`,
		})
		in := func(dir, script string) world.Result {
			return w.Do(world.Cmd{Args: []string{"sh", "-ec", script}, Dir: dir})
		}
		w.Scratch("up", "web", "-d").Expect(0)
		defer w.Scratch("down")
		in("wt", "scratch test").Expect(1, "the worktree's test")
		in("wt", "scratch run web").Expect(2, "there is no scratch.yaml")
		for _, verb := range []string{"reset", "down"} {
			in("wt", "scratch "+verb).Expect(2)
			in(".", `eval "$(scratch env web)"; cd wt; scratch `+verb).Expect(2)
		}
		in("pkg", `eval "$(scratch env web)"; scratch status`).Expect(0)

		w.Write("wt/scratch.yaml", server+"    build: go vet a\n    suite: 'true'\n")
		w.Write("wt/a.go", "package a\n\nvar _ = onlyInTheWorktree\n")
		in("wt", "scratch run web").Expect(4, "onlyInTheWorktree")
	})
}

func TestTheStarterFileRunsTheReposOwnTests(t *testing.T) {
	t.Parallel()
	world.Need(t, "npm")
	world.Each(t, func(_ *testing.T, w *world.World) {
		const manifest = `{"scripts": {"test": "node --test spec/*.spec.js"}}`
		const spec = `require("node:test")("fails", () => { throw new Error("the spec " + "ran") })`
		w.Files(map[string]string{
			"magefiles/go.mod": "module magefiles\n", "package.json": manifest, "spec/a.spec.js": spec,
			"backend/go.mod":    "module a\n",
			"backend/a_test.go": "package a\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) { t.Fatal(`go ran`) }",
		})
		w.Scratch("init").Expect(0)
		w.Scratch("test", "node").Expect(1, "the spec ran")
		w.Scratch("test").Expect(1, "go ran")
	})
}
