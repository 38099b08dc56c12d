//go:build integration && linux

package front

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const magefile = `//go:build mage

package main

import (
	"context"
	"time"

	"github.com/magefile/mage/mg"

	//mage:import scratch
	"github.com/scratchkit/scratchkit/magefiles/backup"
	//mage:import scratch
	"github.com/scratchkit/scratchkit/magefiles/scratch"
	//mage:import test
	"github.com/scratchkit/scratchkit/magefiles/test"
)

var Aliases = map[string]any{"b": backup.Backup}

func Graph(ctx context.Context) {
	mg.CtxDeps(ctx, backup.Backup, mg.F(scratch.Run, "web"), mg.F(test.Suite, "say"), scratch.Sweep)
}

func Safe(ctx context.Context) error { return test.Suite(ctx, "say") }

func Mixed(ctx context.Context) {
	mg.CtxDeps(ctx, mg.F(scratch.Run, "crashing"), mg.F(scratch.Run, "nosy"))
}

func Stuck(ctx context.Context) {
	mg.CtxDeps(ctx, mg.F(scratch.Run, "waiting"), func() { time.Sleep(time.Hour) })
}
`

// withMagefile makes the checkout another module, which imports the targets.
func withMagefile(w *world.World) *world.World {
	w.RequireToolkit()
	w.Write("magefiles/magefile.go", magefile)
	return withApps(w)
}

func TestAnotherModulesMagefile(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		bin := withMagefile(w).Dir + "/compiled"
		w.Run("go", "tool", "mage", "-compile", bin).Expect(0)
		test := func(name string, f func(*testing.T, *world.World)) {
			t.Run(name, func(t *testing.T) {
				f(t, w.For(t))
				w.For(t).AssertNothingLeft()
			})
		}

		test("dependencies run in parallel", func(_ *testing.T, w *world.World) {
			// Each suite ends only when it has seen the other begin.
			meet := `touch meet/$SCRATCH_PORT; until [ $(ls meet | wc -l) = 2 ]; do sleep 0.05; done`
			dir := w.Mkdir("parallel")
			w.Mkdir("parallel/meet")
			w.Write("parallel/scratch.yaml", strings.NewReplacer(`"printf backup[%s] -"`, "*meet", `"printf web[%s] -"`,
				"*meet").Replace("x-meet: &meet "+meet+"\n"+config))
			w.Do(world.Cmd{Args: []string{bin, "graph"}, Dir: dir}).
				Expect(0, "backup: passed", "web: passed", "test:suite say: passed", "sweep: removed")
		})
		test("words go to the last target only", func(t *testing.T, w *world.World) {
			r := w.Run(bin, "-v", "scratch:backup", "scratch:run", "web", "--", "-v", "a b", "$HOME", "--").Expect(0)
			assert.Equal(t, "backup[-]web[-]web[-v]web[a b]web[$HOME]web[--]", r.Stdout)
			assert.Equal(t, "say[-]say[-]say[x]", w.Run(bin, "safe", "test:suite", "say", "--", "x").Expect(0).Stdout)
			assert.Equal(t, "backup[-]backup[x]", w.Run("go", "tool", "mage", "b", "--", "x").Expect(0).Stdout)
			w.Run(bin, "graph", "--", "x").Expect(2, "TEST_ARGS and SUITE_ARGS").Lacks("[x]")
			w.Run(bin, "scratch:list", "--", "x").Expect(2, "takes no words")
			w.Run(bin, "scratch:sweep", "--", "--all").Expect(0)
		})
		test("variables reach every target of their kind", func(_ *testing.T, w *world.World) {
			w.Do(world.Cmd{Args: []string{bin, "graph"}, Env: []string{"SUITE_ARGS='s 1'", "TEST_ARGS=A|B"}}).
				Expect(0, "backup[s 1]", "web[s 1]", "say[A|B]").Lacks("say[s 1]", "web[A|B]")
		})
		test("one target keeps its exit code and a mixed graph fails", func(_ *testing.T, w *world.World) {
			w.Run("go", "tool", "mage", "scratch:run", "nosy").Expect(3, "Error: nosy: violated (exit code 3)")
			w.Run(bin, "mixed").Expect(1, "last words", "1 violation")
		})
		for name, sig := range map[string]syscall.Signal{
			"TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "KILL": syscall.SIGKILL,
		} {
			test(name+" to go tool ends the run", func(t *testing.T, w *world.World) {
				p := w.Start("go", "tool", "mage", "scratch:run", "waiting")
				p.WaitFor("suite began")
				p.Signal(sig)
				w.AssertNothingLeft()
				assert.Contains(t, p.Wait().Stderr, "command that started it is gone")
			})
		}
		test("Ctrl-C gives 130", func(_ *testing.T, w *world.World) {
			p := w.Start("go", "tool", "mage", "scratch:run", "waiting")
			p.WaitFor("suite began")
			p.SignalGroup(syscall.SIGINT)
			p.Wait().Expect(130)
		})
		test("TERM ends a graph whose other target ignores the context", func(_ *testing.T, w *world.World) {
			p := w.Start(bin, "stuck")
			p.WaitFor("suite began")
			p.Signal(syscall.SIGTERM)
			p.Wait().Expect(143)
		})
	})
}

func TestMageListsAndExplainsEveryTarget(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	list := w.Run(world.MageBin(t), "-l").Expect(0).Stdout
	for _, name := range strings.Fields(`scratch:backup scratch:run scratch:up scratch:list scratch:sweep
		scratch:ports scratch:services scratch:doctor scratch:init test:safe test:suite`) {
		assert.Regexp(t, `(?m)^  `+name+` +\w+ \w+`, list)
	}
	w.Run(world.MageBin(t), "-h", "test:safe").Expect(0, "TEST_ARGS")
}

func TestWordsReachGoTest(t *testing.T) {
	t.Parallel()
	w := withNosyTest(world.New(t))
	w.Run(world.MageBin(t), "test:safe", "--", "-v", "-run", "Quiet", "./config").Expect(0, "--- PASS: TestQuiet")
	w.Run(world.MageBin(t), "test:safe").Expect(3, "TestSave")
}
