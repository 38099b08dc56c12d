//go:build integration && linux && soak

package needs_test

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

// The moments cover making the snapshot, the boots of the pool, its resets, a copy of a database and the stop.
func TestSoakKillAtRandomMomentsLeavesNoServerOfAPool(t *testing.T) {
	t.Parallel()
	w := world.Unprivileged(t)
	prepare(t, w)
	for i := range 4 {
		addPackage(w, fmt.Sprint("p", i), insertsTheSameKey)
	}
	w.Write("scratch.yaml", config+"  suites: {copy: {needs: [migrate], run: scratch database db}}\n")
	random := rand.New(rand.NewPCG(1, 2))
	for _, args := range [][]string{{"test", "--", "-p=2", "-count=1", "./..."}, {"test", "copy"}} {
		w.Scratch(args...).Expect(0)
		for round := range 10 {
			if round%4 == 0 {
				w.Write("schema.sql", fmt.Sprintf("create table notes (id int primary key); -- %d\n", round))
			}
			run := w.Start(append([]string{world.ScratchBin(t)}, args...)...)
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
