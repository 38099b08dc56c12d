//go:build bench && linux

package bench

import (
	"strconv"
	"strings"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func guardStart(b *bench) {
	b.need("bwrap", "bubblewrap")
	seam, got := world.Program(b.t, "testdata/bench/seam"), map[string]samples{}
	for round := range b.count(101) {
		r := b.Run(seam, strconv.Itoa(round)).Expect(0)
		for _, way := range []string{"bare", "bubblewrap", "unguarded", "guarded"} {
			got[way] = append(got[way], b.reading(r, way))
		}
	}
	b.compare("what the guard adds to one supervised process", got["guarded"].minus(got["unguarded"]),
		"what bubblewrap adds to a bare one", got["bubblewrap"].minus(got["bare"]), atMost(1))
	b.compare("one process in all, with guard and supervisor", got["guarded"],
		"one process under bubblewrap", got["bubblewrap"], reach{})
	b.compare("one process with the supervisor alone", got["unguarded"], "a bare process", got["bare"], reach{})
}

// mageStart uses a copy of this repository, as mage writes into the folder of the magefile.
func mageStart(b *bench) {
	b.Copy(world.Repo(), ".")
	installed := strings.TrimSpace(b.Run("go", "tool", "-n", "mage").Expect(0).Stdout)
	const listed = "no scratch roots"
	got := b.interleave(9, warm(
		b.timed(words("scratch list"), listed),
		b.timed(world.Cmd{Args: []string{world.MageBin(b.t), "scratch:list"}}, listed),
		b.timed(world.Cmd{Args: []string{installed, "scratch:list"}}, listed),
		b.timed(words("go tool mage scratch:list"), listed),
	)...)
	for i, way := range []string{"a compiled magefile", "`mage`", "`go tool mage`"} {
		work := "`scratch:list` through " + way + ", which adds " + figure(got[i+1].minus(got[0]).median(), "ms")
		b.compare(work, got[i+1], "`scratch list`", got[0], reach{})
	}
}
