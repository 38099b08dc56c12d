//go:build bench && linux

package bench

import (
	"fmt"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func hookFiles(b *bench) {
	b.useModule()
	b.Copy("testdata/bench/files", ".")
	b.Env["SCRATCH_GUARD"] = "hook"
	for _, c := range []struct{ test, work string }{
		{"TestSerial", "`scratch test` at level `hook`, a test that creates and removes 20,000 files"},
		{"TestParallel", "the same files split over 8 parallel tests"},
	} {
		args, passed := []string{"-count=1", "-v", "-run=^" + c.test + "$", "."}, "--- PASS: "+c.test
		got := b.interleave(5, warm(
			b.timed(world.Cmd{Args: append([]string{"scratch", "test", "--"}, args...)}, passed, "guard: hook"),
			b.timed(world.Cmd{Args: append([]string{"go", "test"}, args...)}, passed),
		)...)
		b.compare(c.work, got[0], "`go test`", got[1], atMost(1.25))
	}
}

func hookFull(b *bench) {
	b.Env["SCRATCH_GUARD"] = "hook"
	b.uncached(fmt.Sprint(len(full), " standard packages at level `hook`"), full, 3, 1.05)
}
