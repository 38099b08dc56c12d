//go:build integration && linux

package apps

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const needsDB = "apps:\n  db: {run: testapp}\n  web:\n    needs: [db]\n    "

func TestAnUnknownVariableIsNamedBeforeAnythingStarts(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Write("conf/deep/web.conf", "port $PORT, $TYPO")
		for setting, key := range map[string]string{
			"env: {A: $TYPO}":                       "env.A",
			"env: {A: $TYPO}\n    pass: [TYPO]":     "env.A",
			"env: {A: $TYPO}\n    toolchains: [go]": "env.A",
			"suite: echo $TYPO":                     "suite",
			"build: echo $TYPO":                     "build",
			"templates: {conf: conf}":               "templates.conf",
			"templates: {c: $SCRATCH_REPO/conf}":    "templates.c",
			"dir: $SCRATCH_ROOT/$TYPO":              "dir",
			"allow: {read: [$TYPO/x]}":              "allow.read",
			"homes: {data: /srv/$TYPO}":             "homes.data",
		} {
			w.Write("scratch.yaml", needsDB+setting+"\n    run: testapp\n")
			texts := []string{"scratch.yaml:5: web: " + key, "unknown variable $TYPO"}
			w.Scratch("doctor").Expect(2, texts...)
			suite(w, "true").Expect(2, texts...).Lacks("db: ")
		}
		w.Write("scratch.yaml", "test:\n  suites:\n    unit:\n      run: echo\n      env: {A: $HOME, B: $TYPO}\n")
		w.Scratch("doctor").Expect(2, "scratch.yaml:5: unit: env.B: unknown variable $TYPO").Lacks("env.A")

		w.Write("scratch.yaml", needsDB+`run: testapp
    toolchains: [go]
    env: {TYPO: "$DB_URL $GOTOOLCHAIN ${UNSET:-}"}
    templates: {conf: conf}
`)
		w.Scratch("doctor").Expect(0)
		suite(w, "true").Expect(0)
		w.AssertNothingLeft()
	})
}

func TestABaseThatCannotRunProgramsIsNamed(t *testing.T) {
	each(t, func(_ *testing.T, w *world.World) {
		w.Mount("tmpfs", w.Mkdir(w.Base), "tmpfs", syscall.MS_NOEXEC, fmt.Sprintf("mode=755,uid=%d", w.UID))
		w.Write("build.sh", "#!/bin/sh\ncp \"$(command -v testapp)\" \"$SCRATCH_BUILD/web\"\n")
		w.Write("scratch.yaml", needsDB+"build: ./build.sh\n    run: $SCRATCH_BUILD/web\n")
		w.Scratch("doctor").Expect(2, w.Base+" is mounted noexec", "SCRATCH_BASE")
		suite(w, "true").Expect(2, w.Base+" is mounted noexec").Lacks("db: ")

		app(w, "build: ./build.sh", "run: [sh, -c, $SCRATCH_BUILD/web]")
		suite(w, "true").Expect(2, "web: build: the base").Lacks("boot")

		// An app that runs no program from there still works.
		app(w, "run: testapp")
		suite(w, "true").Expect(0, "mounted noexec")

		w.Files(map[string]string{
			"go.mod":    "module example.com/a\n\ngo 1.26\n",
			"a_test.go": "package a\n\nimport \"testing\"\n\nfunc TestA(*testing.T) {}\n",
		})
		w.Scratch("test").Expect(2, "mounted noexec")
	})
}

func TestAGivenRootTakesTheCallersVariables(t *testing.T) {
	each(t, func(t *testing.T, w *world.World) {
		w.Env["USER"], w.Env["DISK"], w.Env["EMPTY"] = "ann", w.Dir+"/disk", ""
		app(w, "run: testapp", "homes: {a: "+w.Dir+"/$USER/a, b: $DISK/b, c: ./$USER}")
		suite(w, "test -d $SCRATCH_ROOT/ann").Expect(0)
		assert.DirExists(t, w.Dir+"/ann/a")
		assert.DirExists(t, w.Dir+"/disk/b")
		assert.NoDirExists(t, w.Dir+"/$USER")

		app(w, "run: testapp", "homes: {a: $HOME/data}")
		suite(w, "true").Expect(3, "inside the real home")
		app(w, "run: testapp", "homes: {a: $DISK/$EMPTY}")
		suite(w, "true").Expect(2, "$EMPTY")
		app(w, "run: testapp", "fixtures: {$HOME/.config: scratch.yaml}")
		suite(w, "true").Expect(2, "$HOME does not expand here")
	})
}
