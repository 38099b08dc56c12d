//go:build integration && linux && soak

package needs_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// The moments cover making the snapshot, the boots of the pool, its resets and a copy of a database.
func TestSoakKillAtRandomMomentsLeavesNoServerOfAPool(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	for i := range 4 {
		addPackage(w, fmt.Sprint("p", i), insertsTheSameKey)
	}
	addPackage(w, "wait", `pg.Query(t, "select pg_sleep(600)")`)
	w.Write("scratch.yaml", config+"  suites: {copy: {needs: [migrate], run: scratch database db && sleep 0}}\n")
	random := rand.New(rand.NewPCG(1, 2))
	// With one more word, a run never ends by itself.
	for _, c := range []struct{ args, forever string }{
		{"test -- -p=2 -count=1 ./p0 ./p1 ./p2 ./p3", "./wait"}, {"test copy --", "600"},
	} {
		args := strings.Fields(c.args)
		w.Scratch(args...).Expect(0)
		for round := range 10 {
			if round%4 == 0 {
				w.Write("schema.sql", fmt.Sprintf("create table notes (id int primary key); -- %d\n", round))
			}
			run := w.Start(slices.Concat([]string{world.ScratchBin(t)}, args, []string{c.forever})...)
			time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
			if round%2 == 0 {
				run.Signal(syscall.SIGKILL)
			} else {
				w.KillWithChildren(run)
			}
			run.Wait()
			w.Scratch("sweep").Expect(0)
			w.AssertNoProcesses()
			require.Empty(t, w.Leases())
		}
		w.Scratch(args...).Expect(0) // no snapshot was left half made
	}
}
