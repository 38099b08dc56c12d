//go:build bench && linux

package bench

import (
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// testFiles measures a test that does nothing but file calls, each of which the guard must answer.
// The bare trap shows how much of the cost is the kernel's.
func testFiles(b *bench) {
	const files = 20_000
	b.useModule()
	b.Copy("testdata/bench/files", ".")
	trap := world.Program(b.t, "testdata/bench/trap")
	for _, c := range []struct{ test, work string }{
		{"TestSerial", "`scratch test`, a test that creates and removes 20,000 files"},
		{"TestParallel", "`scratch test`, the same files split over 8 parallel tests"},
	} {
		// With -v, go test shows that the test ran, and shows the trap's count.
		args := []string{"-count=1", "-v", "-run=^" + c.test + "$", "."}
		command := func(start ...string) world.Cmd { return world.Cmd{Args: slices.Concat(start, args)} }
		passed := "--- PASS: " + c.test
		underTrap := command("go", "test", "-exec", trap)
		trapped := b.number(b.Do(underTrap).Expect(0, passed), `trapped=(\d+)`)
		require.GreaterOrEqual(b.t, int(trapped), 2*files, "the trap must stop each creation and each removal")
		got := b.interleave(7, warm(
			b.timed(command("scratch", "test", "--"), passed, guarded),
			b.timed(command("go", "test"), passed),
			b.timed(underTrap, passed),
		)...)
		b.compare(c.work, got[0], "`go test`", got[1], reach{})
		b.compare("the same", got[0], "`go test` under a bare trap that judges nothing", got[2], reach{})
	}
}
