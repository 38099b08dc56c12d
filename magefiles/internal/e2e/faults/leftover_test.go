//go:build integration && linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/harness/services"
	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestDownEndsTheChildOfAnExecThatWasKilledWithItsSupervisor(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.Write("scratch.yaml", "apps: {web: {kind: worker, run: sleep 600}}\n")
		w.Scratch("up", "-d", "web").Expect(0)
		client := w.Start("scratch", "exec", "web", "--", "sh", "-c", "sleep 601 & wait")
		childSleeps := func() error {
			for _, p := range w.Processes() {
				// Until then it makes calls that would fail without its supervisor.
				state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", p.PID))
				if p.Args == "sleep 601" && strings.Contains(string(state), "nanosleep") {
					return nil
				}
			}
			return errors.New("the child does not sleep")
		}
		world.Eventually(t, childSleeps)
		w.KillWithChildren(client)
		require.NoError(t, childSleeps())
		w.Scratch("down").Expect(0)
		w.AssertNothingLeft()
	})
}

// systemVObjects counts the segments, semaphore sets and queues in the world's namespace.
func systemVObjects(w *world.World) int {
	return strings.Count(w.Run("cat", "/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg").Stdout, "\n") - 3
}

func TestASweepRemovesTheSegmentOfAKilledPostgreSQL(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		service, _ := services.Lookup("postgres")
		if _, err := service.Spec("db").Software.Find(); err != nil {
			world.Skip(t, "%v", err)
		}
		w.PrivateIPC()
		w.Run(world.Need(t, "ipcmk"), "-M", "64").Expect(0) // another program's
		w.Write("scratch.yaml", "apps: {db: {use: postgres, suite: 'echo started; exec sleep 600'}}\n")
		run := w.Start("scratch", "run", "db")
		run.WaitFor("started")
		w.KillWithChildren(run)
		require.Equal(t, 2, systemVObjects(w))
		w.Scratch("sweep").Expect(0)
		assert.Equal(t, 1, systemVObjects(w))
		w.AssertNothingLeft()
	})
}

func TestSystemVObjectsEndWithTheirRun(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateIPC()
		makeAll := []string{world.Need(t, "ipcmk"), "-M", "64", "-S", "1", "-Q"}
		w.Run(makeAll...).Expect(0)
		require.Equal(t, 3, systemVObjects(w))
		w.Scratch(append([]string{"exec", "--"}, makeAll...)...).Expect(0, "Shared memory id: 1")
		assert.Equal(t, 3, systemVObjects(w))
		if w.UID == 0 { // as when a script starts PostgreSQL through runuser
			asNobody := []string{"exec", "--", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
			w.Scratch(append(asNobody, makeAll...)...).Expect(0, "Shared memory id: 2")
			assert.Equal(t, 3, systemVObjects(w))
		}
	})
}

// After a reboot or in a new container, the ids in an old root are those of other programs' objects.
func TestASweepLeavesTheObjectsOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	world.Each(t, func(t *testing.T, w *world.World) {
		w.PrivateIPC()
		run := w.Start("scratch", "exec", "--", "sh", "-c", world.Need(t, "ipcmk")+" -M 64; exec sleep 600")
		run.WaitFor("id: 0")
		var first *os.File // while it is open, the next namespace gets another number
		require.NoError(t, w.Inside(func() (err error) {
			first, err = os.Open("/proc/thread-self/ns/ipc")
			return err
		}))
		defer first.Close()
		w.KillWithChildren(run)
		w.PrivateIPC()
		w.Run("ipcmk", "-M", "64").Expect(0, "id: 0")
		w.Scratch("sweep").Expect(0, "removed 1 folder")
		assert.Equal(t, 1, systemVObjects(w))
	})
}
