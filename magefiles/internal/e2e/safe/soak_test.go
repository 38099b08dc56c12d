//go:build integration && soak && linux

package safe

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

func TestSoakTenThousandProcessesLoseNoViolation(t *testing.T) {
	t.Parallel()
	w, p := stress(t, "TestProcesses")
	r := finish(t, w, p)
	r.Expect(3).Lacks("wrong answer")
	assert.Equal(t, 10_000, r.tries(w.Path("~/process")))
	assert.Equal(t, []string{"write " + w.Path("~/process")}, r.whats(), "each distinct violation is shown once")
	w.AssertNothingLeft()
}

func TestSoakAStormOfSignalsLosesNoViolation(t *testing.T) {
	t.Parallel()
	w, p := stress(t, "TestStorm")
	test, supervisor := announced(t, p, "braced")
	// A handle cannot signal another process that reuses the id.
	tested, err := os.FindProcess(test)
	require.NoError(t, err)
	judge, err := os.FindProcess(supervisor)
	require.NoError(t, err)
	sent := 0
	for ; tested.Signal(syscall.SIGUSR1) == nil && !p.Exited(); sent++ {
		_ = judge.Signal(syscall.SIGWINCH) // it may have just ended
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 20_000}, nil)
	}
	t.Logf("%d signals to each", sent)

	r := finish(t, w, p)
	r.Expect(3).Lacks("wrong answer")
	for i := range 500 {
		// Before Linux 5.19, a call that a signal restarts is counted again.
		assert.GreaterOrEqual(t, r.tries(w.Path("~/storm-"+strconv.Itoa(i))), 20)
	}
}

func TestSoakAMillionViolationsKeepTheToolkitSmall(t *testing.T) {
	t.Parallel()
	const limit = 40 << 10 // KiB
	w, p := stress(t, "TestMillion", world.SteadyHeap)
	for turn := 0; turn < 1_000_000; turn += 100_000 { // on a slow machine, all of it outlasts one wait
		p.WaitFor(fmt.Sprintf("reached %d.", turn))
	}
	test, supervisor := announced(t, p, "flooded")

	toolkit, err := os.Stat(world.ScratchBin(t))
	require.NoError(t, err)
	peakLine, peaks := regexp.MustCompile(`VmHWM:\s+(\d+) kB`), map[int]int{}
	measure := func() {
		for _, process := range w.Processes() {
			exe, err := os.Stat(fmt.Sprintf("/proc/%d/exe", process.PID))
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID))
			if m := peakLine.FindSubmatch(status); err == nil && m != nil && os.SameFile(exe, toolkit) {
				peaks[process.PID], _ = strconv.Atoi(string(m[1]))
			}
		}
	}
	measure()
	require.Contains(t, peaks, supervisor)
	require.Contains(t, peaks, p.PID)
	w.Kill(test, syscall.SIGUSR1)
	world.Eventually(t, func() error {
		measure()
		if !p.Exited() {
			return errors.New("still reporting")
		}
		return nil
	})
	t.Logf("peaks in KiB: %v; the supervisor is %d", peaks, supervisor)
	for _, peak := range peaks {
		assert.Less(t, peak, limit)
	}

	r := finish(t, w, p)
	r.Expect(3, "500000 times", "Not listed: ").Lacks("wrong answer")
	assert.Equal(t, 1_000_000, r.tries(w.Home)+r.Omitted)
}

func TestSoakStandardPackagesRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	packages := []string{"encoding/json", "archive/zip", "text/template", "path/filepath", "database/sql"}
	world.Each(t, func(t *testing.T, w *world.World) {
		module(w, "probe")
		configure(w, "lease: [...]")
		r := guarded(t, w, append([]string{"-short", "-count=1", "-vet=off"}, packages...)...)
		for _, name := range packages {
			r.Expect(0, "guard: "+world.Level, "ok  \t"+name+"\t")
		}
	})
}
