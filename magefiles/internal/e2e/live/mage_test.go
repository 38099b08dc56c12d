//go:build integration && linux

package live

import (
	"testing"

	"github.com/scratchkit/scratchkit/testdata/world"
)

const ownTargets = `//go:build mage

package main

import (
	"fmt"

	"github.com/magefile/mage/mg"

	//mage:import scratch
	_ "github.com/scratchkit/scratchkit/magefiles/backup"
	//mage:import scratch
	_ "github.com/scratchkit/scratchkit/magefiles/scratch"
	//mage:import live
	_ "github.com/scratchkit/scratchkit/magefiles/stack"
	//mage:import test
	_ "github.com/scratchkit/scratchkit/magefiles/test"
)

type Scratch mg.Namespace

func (Scratch) Reset() { fmt.Println("own reset") }

func (Scratch) Down() { fmt.Println("own down") }
`

func TestAMagefileKeepsItsOwnResetAndDown(t *testing.T) {
	world.Slow(t)
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.Each(t, func(_ *testing.T, w *world.World) {
		w.RequireToolkit()
		w.Write("magefiles/magefile.go", ownTargets)
		w.Write("scratch.yaml", config)
		with(w, "SCRATCH_DETACH=1", "go", "tool", "mage", "scratch:up", "web", "scratch:reset", "scratch:down").
			Expect(0, "web: up at", "own reset", "own down")
		w.Run("rm", "-r", w.Env["MAGEFILE_CACHE"]).Expect(0)
		w.Scratch("restart", "web").Expect(0)
		w.Scratch("down", "web").Expect(0)
		w.AssertNothingLeft()
	})
}
