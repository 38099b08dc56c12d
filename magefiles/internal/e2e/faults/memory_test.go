//go:build integration && linux

package faults

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scratchkit/scratchkit/testdata/world"
)

var peakLine = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

func TestAnAppThatLogsAGibibyteCostsTheToolkitLittleMemory(t *testing.T) {
	t.Parallel()
	world.Program(t, "testdata/programs/testapp")
	world.ScratchBin(t)
	w := world.Unprivileged(t)
	app(w, "run: testapp -flood 1024", "ready: {log: testapp listening, timeout: 4m}")

	// The probe reads all of the log, and up passes all of it on.
	run := w.Start("sh", "-c", `scratch up web --json 2>&1 >json | grep -a --line-buffered -e listening -e "web: up at"`)
	run.WaitFor("testapp listening")
	run.WaitFor("web: up at")

	var up, measured int
	for _, p := range w.Processes() {
		if !strings.HasPrefix(p.Args, "scratch up") && !strings.Contains(p.Args, "--scratchkit-role=") {
			continue
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
		require.NoError(t, err)
		peak, err := strconv.Atoi(string(peakLine.FindSubmatch(status)[1]))
		require.NoError(t, err)
		t.Logf("%.40s: %d KiB", p.Args, peak)
		assert.Less(t, peak, 40<<10, p.Args)
		if measured++; strings.HasPrefix(p.Args, "scratch up") {
			up = p.PID
		}
	}
	require.Equal(t, 3, measured, "the run, its supervisor and its janitor")

	require.True(t, w.Kill(up, syscall.SIGTERM))
	run.Wait()
	w.AssertNothingLeft()
}
